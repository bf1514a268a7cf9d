// The page's outer shell. It follows the workspace and the status feed, selects a tab, and shows errors in banners.

/** @import { Client, RunSummary, TabState } from "../../client/index.js" */
import { newId } from "../../client/protocol/ids.js";
import { focusComposer } from "../base/dom.js";
import { useNotice, useThrottledView } from "../base/hooks.js";
import { PageContext } from "../base/page-context.js";
import { html, useEffect, useMemo, useRef, useState } from "../base/preact.js";
import { IconButton } from "../components/buttons.js";
import { Icon } from "../components/icons.js";
import { Conversation } from "../conversation/conversation.js";
import { useKeptViews } from "./kept-views.js";
import { Sidebar } from "./sidebar.js";

const WORKSPACE_NAME = new URLSearchParams(location.search).get("workspace") || "console";

/**
 * Set the browser tab's title: how many other tabs are unread, and the title of the selected tab's run.
 * @param {readonly TabState[]} tabs
 * @param {TabState | undefined} selectedTab
 * @param {RunSummary | undefined} row The feed's row for the selected tab's run.
 */
function useDocumentTitle(tabs, selectedTab, row) {
  const unreadCount = tabs.filter((tab) => tab.unread && tab !== selectedTab).length;
  const unreadPrefix = unreadCount ? `(${unreadCount}) ` : "";
  const runPrefix = row?.title ? `${row.title} · ` : "";
  const title = `${unreadPrefix}${runPrefix}runwire`;
  useEffect(() => {
    document.title = title;
  }, [title]);
}

/**
 * The banners above the transcript: one while the page is cut off, and one for the latest error.
 * @param {{cutOff: boolean, errorText: string, dismissError: () => void}} props
 */
function Banners({ cutOff, errorText, dismissError }) {
  return html`
    ${
      cutOff &&
      html`<p class="banner" role="alert">
        <${Icon} name="warning" />
        <span><strong>Cut off.</strong> What you see may be out of date. Reconnecting…</span>
      </p>`
    }
    ${
      errorText &&
      html`<p class="banner error" role="alert">
        <${Icon} name="warning" /><span>${errorText}</span>
        <${IconButton} icon="close" label="Dismiss" onClick=${dismissError} />
      </p>`
    }
  `;
}

/**
 * The sidebar beside the selected tab's conversation. It provides the `PageContext` to both.
 * @param {object} props
 * @param {Client} props.client
 * @param {(refusal: string) => unknown} props.drawSignIn Gives what to draw while the gateway refuses the token.
 */
export function AppShell({ client, drawSignIn }) {
  const workspace = useMemo(() => client.workspace(WORKSPACE_NAME), [client]);
  const tabsView = useThrottledView(() => workspace.watch(), [workspace]);
  const feedView = useThrottledView(() => client.watchRuns(), [client]);
  const [wantedTabId, setWantedTabId] = useState(location.hash.slice(1));
  const [drawerOpen, setDrawerOpen] = useState(false); // at phone width, the sidebar is a drawer
  const [errorText, setErrorText] = useNotice();
  const tabs = tabsView.state?.tabs ?? [];
  const feedRows = useMemo(() => new Map(feedView.state?.runs.map((row) => [row.id, row])), [feedView.state]);

  // The id of the next tab is chosen ahead, so that the page can show that tab before the broker has it:
  // while it is being opened, and while the workspace has no tabs, until the first send opens it.
  const nextTabId = useRef(newId());
  if (tabs.some(({ id }) => id === nextTabId.current)) nextTabId.current = newId();
  const fallbackTab = wantedTabId === nextTabId.current ? undefined : tabs[0];
  const tab = tabs.find(({ id }) => id === wantedTabId) ?? fallbackTab;
  const tabId = tab?.id ?? nextTabId.current;
  const row = feedRows.get(tab?.run_id ?? "");
  useKeptViews(client, tabs, feedRows, tab?.run_id);
  useDocumentTitle(tabs, tab, row);

  /** @param {Error} error */
  const showError = (error) => setErrorText(error.message);
  /** @param {Promise<unknown>} work */
  const tryAction = async (work) => {
    setErrorText("");
    try {
      await work;
      return true;
    } catch (error) {
      showError(/** @type {Error} */ (error));
      return false;
    }
  };
  /** @param {string} id */
  const selectTab = (id) => {
    history.replaceState(null, "", `#${id}`);
    setWantedTabId(id);
    setDrawerOpen(false);
    setErrorText("");
  };
  const openEmptyTab = () => {
    const id = nextTabId.current;
    tryAction(workspace.openTab({ id }));
    selectTab(id);
  };
  /**
   * Open a tab for a run. It is selected only once the view has it, so that no welcome flashes up in between.
   * @param {string} runId
   */
  const openRunTab = async (runId) => {
    const id = nextTabId.current;
    await workspace.openTab({ id, run: runId });
    await tabsView.until(() => true);
    selectTab(id);
  };
  /** @param {string} id */
  const closeTab = (id) => {
    const index = tabs.findIndex((other) => other.id === id);
    const neighbour = tabs[index + 1] ?? tabs[index - 1];
    if (id === tabId && neighbour) selectTab(neighbour.id);
    tryAction(workspace.tab(id).close());
  };
  /** @param {string} runId */
  const showRun = (runId) => {
    const existing = tabsView.state?.tabs.find((other) => other.run_id === runId);
    if (existing) selectTab(existing.id);
    else tryAction(openRunTab(runId));
  };
  // These functions are kept from the first drawing, so they may use only views, refs and state setters.
  const page = useMemo(() => ({ client, tryAction, showError, showRun }), [client]);

  useEffect(() => {
    if (drawerOpen) /** @type {HTMLElement} */ (document.querySelector("#sidebar button")).focus();
  }, [drawerOpen]);

  if (tabsView.error?.code === "unauthorized") return drawSignIn(tabsView.error.message);
  if (!tabsView.state) {
    return html`<main class="gate" role="status">
      <p><span class="spinner" /> Connecting…</p>
      <p class="quiet">${tabsView.error?.message}</p>
    </main>`;
  }
  const cutOff = !tabsView.live;
  const menuButton = html`<${IconButton} icon="menu" kind="menu" label="Tabs"
    aria-expanded=${drawerOpen} aria-controls="sidebar" onClick=${() => setDrawerOpen(true)} />`;
  const banners = html`<${Banners} cutOff=${cutOff} errorText=${errorText} dismissError=${() => setErrorText("")} />`;
  return html`<${PageContext.Provider} value=${page}>
    <div class="shell ${drawerOpen ? "drawer" : ""} ${cutOff ? "cut-off" : ""}"
      onKeyDown=${(/** @type {KeyboardEvent} */ { key }) => key === "Escape" && setDrawerOpen(false)}>
      <button class="skip" onClick=${focusComposer}>Skip to the message box</button>
      <${Sidebar} ...${{ tabs, feedRows, selectTab, closeTab }} selectedId=${tabId} openTab=${openEmptyTab}
        live=${tabsView.live && feedView.live} />
      <div class="shade" onClick=${() => setDrawerOpen(false)} />
      <${Conversation} key=${tabId} ...${{ workspace, tabId, tab, row, menuButton, banners }} />
    </div>
  <//>`;
}
