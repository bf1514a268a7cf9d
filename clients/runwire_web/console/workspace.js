// The page's frame: which tab is selected, and what to say when something goes wrong.
/** @import { Client } from "../client/index.js" */
import { newId } from "../client/ids.js";
import { Conversation } from "./conversation.js";
import { SessionContext, useView } from "./hooks.js";
import { useKeptViews } from "./kept-views.js";
import { html, useEffect, useMemo, useRef, useState } from "./preact.js";
import { Sidebar } from "./sidebar.js";
import { Icon, IconButton } from "./widgets.js";

const NAME = new URLSearchParams(location.search).get("workspace") || "console";

/** @param {{client: Client, signIn: (reason: string) => unknown}} props */
export function Workspace({ client, signIn }) {
  const workspace = useMemo(() => client.workspace(NAME), [client]);
  const layout = useView(() => workspace.watch(), [workspace]);
  const feed = useView(() => client.watchRuns(), [client]);
  const [wanted, setWanted] = useState(location.hash.slice(1));
  const [drawer, setDrawer] = useState(false);
  const [problem, setProblem] = useState("");
  const tabs = layout.state?.tabs ?? [];
  const rows = useMemo(() => new Map(feed.state?.runs.map((row) => [row.id, row])), [feed.state]);

  // With no tab, the page shows one that its first send will open. A tab that is being opened shows at once.
  const unopened = useRef(newId());
  if (tabs.some(({ id }) => id === unopened.current)) unopened.current = newId();
  const tab = tabs.find(({ id }) => id === wanted) ?? (wanted === unopened.current ? undefined : tabs[0]);
  const tabId = tab?.id ?? unopened.current;
  useKeptViews(client, tabs, rows, tab?.run_id);

  /** @param {string} id */
  const select = (id) => {
    history.replaceState(null, "", `#${id}`);
    setWanted(id);
    setDrawer(false);
    setProblem("");
  };
  /** @param {Error} error */
  const report = (error) => setProblem(error.message);
  /** @param {Promise<unknown>} work */
  const attempt = (work) => {
    setProblem("");
    return work.then(
      () => true,
      (error) => (report(error), false),
    );
  };
  /** @param {string} [run] */
  const open = (run) => {
    const id = unopened.current;
    const opened = workspace.openTab({ id, run });
    // A run's tab is selected only once it is there, so that no welcome flashes up in between.
    attempt(run ? opened.then(() => layout.until(() => true)).then(() => select(id)) : opened);
    if (!run) select(id);
  };
  /** @param {string} id */
  const close = (id) => {
    const index = tabs.findIndex((one) => one.id === id);
    const neighbour = tabs[index + 1] ?? tabs[index - 1];
    if (id === tabId && neighbour) select(neighbour.id);
    attempt(workspace.tab(id).close());
  };
  /** @param {string} runId */
  const show = (runId) => {
    const showing = layout.state?.tabs.find((one) => one.run_id === runId);
    if (showing) select(showing.id);
    else open(runId);
  };
  const session = useMemo(() => ({ client, attempt, report, show }), [client]);

  const row = rows.get(tab?.run_id ?? "");
  const unread = tabs.filter((one) => one.unread && one !== tab).length;
  const title = `${unread ? `(${unread}) ` : ""}${row?.title ? `${row.title} · ` : ""}runwire`;
  useEffect(() => void (document.title = title), [title]);
  useEffect(() => {
    const timer = setTimeout(() => setProblem(""), 15_000);
    return () => clearTimeout(timer);
  }, [problem]);
  useEffect(() => {
    if (drawer) /** @type {HTMLElement} */ (document.querySelector("#sidebar button")).focus();
  }, [drawer]);

  if (layout.error?.code === "unauthorized") return signIn(layout.error.message);
  if (!layout.state) {
    return html`<main class="gate" role="status">
      <p><span class="spinner" /> Connecting…</p>
      <p class="quiet">${layout.error?.message}</p>
    </main>`;
  }
  const live = layout.live && feed.live;
  const menu = html`<${IconButton} icon="menu" kind="menu" label="Tabs" aria-expanded=${drawer} aria-controls="sidebar"
    onClick=${() => setDrawer(true)} />`;
  const notices = html`
    ${
      !layout.live &&
      html`<p class="banner" role="alert">
      <${Icon} name="warning" /><span><strong>Cut off.</strong> What you see may be out of date. Reconnecting…</span>
    </p>`
    }
    ${
      problem &&
      html`<p class="banner error" role="alert">
      <${Icon} name="warning" /><span>${problem}</span>
      <${IconButton} icon="close" label="Dismiss" onClick=${() => setProblem("")} />
    </p>`
    }
  `;
  return html`<${SessionContext.Provider} value=${session}>
    <div class="frame ${drawer ? "drawer" : ""} ${layout.live ? "" : "cut-off"}"
      onKeyDown=${(/** @type {KeyboardEvent} */ { key }) => key === "Escape" && setDrawer(false)}>
      <button class="skip" onClick=${() => document.getElementById("message")?.focus()}>Skip to the message box</button>
      <${Sidebar} ...${{ tabs, rows, select, close, live }} selected=${tabId} open=${() => open()} />
      <div class="shade" onClick=${() => setDrawer(false)} />
      <${Conversation} key=${tabId} ...${{ workspace, tabId, tab, row, menu, notices }} />
    </div>
  <//>`;
}
