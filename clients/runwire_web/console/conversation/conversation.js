// The selected tab: its header, its transcript, the panels of what waits in it, and the composer.

/** @import { RunState, RunSummary, TabState, View, Workspace } from "../../client/index.js" */
/** @import { ComposerOptions } from "./composer.js" */
import { excerpt } from "../base/formatting.js";
import { useThrottledView } from "../base/hooks.js";
import { failureText } from "../base/labels.js";
import { usePage } from "../base/page-context.js";
import { html, useEffect, useMemo, useRef, useState } from "../base/preact.js";
import { isAtWork } from "../components/activity.js";
import { IconButton, RunLink } from "../components/buttons.js";
import { Icon } from "../components/icons.js";
import { Isolated } from "../components/isolated.js";
import { Questions } from "../questions/questions.js";
import { SendingMessage } from "../transcript/messages.js";
import { Scroller } from "../transcript/scroller.js";
import { Transcript } from "../transcript/transcript.js";
import { Announcer } from "./announcer.js";
import { Composer } from "./composer.js";
import { Inspector } from "./inspector.js";
import { PendingPanel } from "./pending-panel.js";
import { StatusLine } from "./status-line.js";
import { SubAgentsPanel } from "./sub-agents.js";
import { Welcome } from "./welcome.js";

/** A new run's title is this many characters of its first message. */
const TITLE_CHARS = 60;

/**
 * An alert for each failed turn, with its reason and a button that tries again.
 * @param {{turns: RunState["turns"], retry: () => void}} props
 */
function FailedTurns({ turns, retry }) {
  const failed = turns.filter(({ state }) => state === "failed");
  return failed.map(
    (turn) => html`<div class="failure" role="alert" key=${turn.id}>
      <${Icon} name="warning" />
      <p><strong>${turn.agent} failed.</strong> ${failureText(turn)}</p>
      <button onClick=${retry}>Try again</button>
    </div>`,
  );
}

/**
 * Mark the tab as read once its up-to-date state has been drawn.
 * This waits for an animation frame. A hidden page gets none, so what nobody has seen stays unread.
 * @param {Workspace} workspace
 * @param {TabState | undefined} tab
 * @param {View<RunState | null> | undefined} view
 */
function useMarkRead(workspace, tab, view) {
  const { showError } = usePage();
  const hasState = Boolean(view?.state);
  useEffect(() => {
    if (!tab?.unread || !hasState || !view?.live) return;
    const frameRequest = requestAnimationFrame(() => workspace.tab(tab.id).markRead().catch(showError));
    return () => cancelAnimationFrame(frameRequest);
  }, [tab, hasState, view?.live]);
}

/**
 * Get a function that sends a message to the tab. If the tab has no run, the function first creates and binds one.
 * `firstText` is the text of such a first message, to be shown until the new run's transcript has it.
 * @param {object} target
 * @param {Workspace} target.workspace
 * @param {string} target.tabId
 * @param {RunState | null | undefined} target.state
 * @param {boolean} target.hasRun
 * @param {string[]} target.chosenAgents The agents of a new run.
 */
function useSendToTab({ workspace, tabId, state, hasRun, chosenAgents }) {
  const { client } = usePage();
  const [firstText, setFirstText] = useState(/** @type {string | null} */ (null));
  // Sends that come before the view has the new run all wait for this one creation.
  const creation = useRef(/** @type {Promise<void> | null} */ (null));
  const hasMessages = Boolean(state?.messages.length);
  useEffect(() => setFirstText(null), [hasMessages]);
  useEffect(() => {
    creation.current = null;
  }, [client, state?.id]);

  /** @param {string} text */
  const createAndBindRun = async (text) => {
    if (!chosenAgents.length) throw new Error("Choose an agent first.");
    const title = excerpt(text, TITLE_CHARS) || undefined;
    const run = await client.createRun({ agents: chosenAgents, title, mentions: true });
    await workspace.openTab({ id: tabId, run: run.id });
  };
  /**
   * @param {string} text
   * @param {ComposerOptions} options
   */
  const send = async (text, options) => {
    try {
      if (!hasRun) {
        setFirstText(text);
        creation.current ??= createAndBindRun(text);
        await creation.current.catch((error) => {
          creation.current = null;
          throw error;
        });
      }
      await workspace.tab(tabId).send(text, options);
    } catch (error) {
      setFirstText(null);
      throw error;
    }
  };
  return { send, firstText: hasMessages ? null : firstText };
}

/**
 * Everything that the page shows of one tab, with the inspector beside it if that is open.
 * @param {object} props
 * @param {Workspace} props.workspace
 * @param {string} props.tabId
 * @param {TabState} [props.tab] Missing while the broker does not have the tab yet.
 * @param {RunSummary} [props.row] The run's row in the status feed, which stands in until the snapshot arrives.
 * @param {unknown} props.menuButton The button that opens the sidebar at phone width.
 * @param {unknown} props.banners
 */
export function Conversation({ workspace, tabId, tab, row, menuButton, banners }) {
  const { client, tryAction } = usePage();
  const view = useThrottledView(() => tab && workspace.tab(tabId).watch(), [workspace, Boolean(tab)]);
  const state = view?.state;
  const run = useMemo(() => state && client.run(state.id), [client, state?.id]);
  const hasRun = Boolean(state || tab?.run_id);
  const [chosenAgents, setChosenAgents] = useState(/** @type {string[]} */ ([]));
  const [sendCount, setSendCount] = useState(0);
  const [inspectorOpen, setInspectorOpen] = useState(false);
  const { send, firstText } = useSendToTab({ workspace, tabId, state, hasRun, chosenAgents });
  useMarkRead(workspace, tab, view);

  /** @type {typeof send} */
  const sendAndScroll = (text, options) => {
    setSendCount(sendCount + 1);
    return send(text, options);
  };
  const closeInspector = () => {
    setInspectorOpen(false);
    document.getElementById("inspect")?.focus();
  };
  const stop = run && state && isAtWork(state) ? () => run.stop({ generation: state.generation }) : null;
  const newMessages = view?.sending.filter(({ replaces }) => !replaces) ?? []; // an edit shows in its editor
  const sending = firstText === null ? newMessages : [{ id: "", text: firstText }];
  const title = (state ?? row)?.title ?? state?.id ?? tab?.run_id ?? "New conversation";
  const refusal = view?.error?.code === "unreachable" ? null : view?.error; // being cut off has its own banner
  const waitsForConnection = hasRun && !state && !view?.live && !refusal;
  return html`
    <main>
      <header>
        ${menuButton}
        <h1>${title}</h1>
        ${row?.parent && html`<${RunLink} runId=${row.parent}>Parent run<//>`}
        <span class="gist">${state?.agents.join(", ")}</span>
        ${
          state &&
          html`<${IconButton} id="inspect" icon="inspect" label="Inspector" aria-expanded=${inspectorOpen}
            onClick=${() => setInspectorOpen(!inspectorOpen)} />`
        }
      </header>
      ${banners}
      ${refusal && html`<p class="banner" role="alert">${refusal.message}</p>`}
      <${Scroller} sendCount=${sendCount}>
        ${!hasRun && !sending.length && html`<${Welcome} ...${{ chosenAgents, setChosenAgents }} />`}
        ${waitsForConnection && html`<p class="status">This conversation will load when the connection is back.</p>`}
        ${run && html`<${Transcript} key=${run.id} run=${run} view=${view} state=${state} />`}
        ${run && html`<${FailedTurns} turns=${state?.turns} retry=${() => tryAction(run.regenerate())} />`}
        ${sending.map(({ id, text }) => html`<${SendingMessage} key=${id} text=${text} />`)}
        <${StatusLine} state=${state} row=${row} sending=${sending.length > 0} />
      <//>
      <div class="dock column">
        ${
          state &&
          html`<div class="panels">
            <${Isolated} as=${Questions} run=${run} view=${view} questions=${state.questions}
              allowedTools=${state.allowed_tools} subAgents=${state.children} />
            <${Isolated} as=${SubAgentsPanel} subAgents=${state.children} />
            <${Isolated} as=${PendingPanel} run=${run} pending=${state.pending} held=${state.held} />
          </div>`
        }
        <${Composer} tabId=${tabId} agents=${state?.agents ?? chosenAgents} send=${sendAndScroll} stop=${stop} />
      </div>
      ${state && html`<${Isolated} as=${Announcer} state=${state} />`}
    </main>
    ${
      inspectorOpen &&
      run &&
      html`<${Isolated} as=${Inspector} key=${run.id} ...${{ run, state }} ...${view?.stats} close=${closeInspector} />`
    }
  `;
}
