// The selected tab: its transcript, what waits in it, and the composer.
/** @import { RunState, RunSummary, TabState, Workspace } from "../client/index.js" */
/** @import { Options } from "./composer.js" */
import { visibleText } from "../client/index.js";
import { SubAgents } from "./children.js";
import { Composer } from "./composer.js";
import { usePolled, useSession, useView } from "./hooks.js";
import { Inspector } from "./inspector.js";
import { Sending } from "./messages.js";
import { PendingPanel } from "./pending.js";
import { html, useEffect, useMemo, useRef, useState } from "./preact.js";
import { Questions } from "./questions.js";
import { shownActivity, Status } from "./status.js";
import { lastOwn, Messages, Scroller } from "./transcript.js";
import { Icon, IconButton, Item } from "./widgets.js";
import { failure, gist } from "./words.js";

/** @param {{chosen: string[], choose: (agents: string[]) => void}} props */
function Welcome({ chosen, choose }) {
  const { client } = useSession();
  const offered = usePolled(() => client.agents(), 2000, []);
  const touched = useRef(false);
  useEffect(() => {
    if (!chosen.length && offered?.length) choose(offered.slice(0, 1));
  }, [offered?.length]);
  /** The first choice replaces our suggestion. @param {string} name */
  const toggle = (name) => {
    const own = touched.current ? chosen : [];
    touched.current = true;
    choose(own.includes(name) ? own.filter((other) => other !== name) : [...own, name]);
  };
  return html`<div class="welcome">
    <img src="console/logo.svg" alt="" />
    <h2>Start a conversation</h2>
    ${
      offered?.length === 0
        ? html`<p>No worker offers an agent yet. Start one with <code>runwire worker</code>.</p>`
        : html`<p>Choose who answers. Several agents can answer at once.</p>`
    }
    <div role="group" aria-label="Agents">
      ${[...new Set([...(offered ?? []), ...chosen])].map(
        (name) => html`<button aria-pressed=${chosen.includes(name)} onClick=${() => toggle(name)}>${name}</button>`,
      )}
    </div>
  </div>`;
}

/** @param {{turns: RunState["turns"], retry: () => void}} props */
const Failures = ({ turns, retry }) =>
  turns
    .filter(({ state }) => state === "failed")
    .map(
      (turn) => html`<div class="failure" role="alert" key=${turn.id}>
        <${Icon} name="warning" />
        <p><strong>${turn.agent} failed.</strong> ${failure(turn)}</p>
        <button onClick=${retry}>Try again</button>
      </div>`,
    );

/**
 * For a screen reader: that work began, what it asks, and the answer once it is whole.
 * @param {{state: RunState}} props
 */
function Announcer({ state }) {
  const worked = useRef(false);
  const last = lastOwn(state.messages);
  worked.current ||= state.activity !== "idle";
  let news = state.questions.length ? `Waiting for you: ${state.questions.at(-1)?.prompt}` : "Working";
  if (state.activity === "idle") {
    news = worked.current && last?.role === "assistant" ? `${last.agent}: ${gist(visibleText(last), 500)}` : "";
  }
  return html`<p class="unseen" role="status">${news}</p>`;
}

/**
 * @param {object} props
 * @param {Workspace} props.workspace
 * @param {string} props.tabId
 * @param {TabState} [props.tab] Missing until the first send, where the workspace has no tabs.
 * @param {RunSummary} [props.row] The status feed's row, which stands in until the snapshot arrives.
 * @param {unknown} props.menu
 * @param {unknown} props.notices
 */
export function Conversation({ workspace, tabId, tab, row, menu, notices }) {
  const { client, attempt, report, show } = useSession();
  const view = useView(() => tab && workspace.tab(tabId).watch(), [workspace, !tab]);
  const state = view?.state;
  const run = useMemo(() => state && client.run(state.id), [client, state?.id]);
  const [chosen, choose] = useState(/** @type {string[]} */ ([]));
  const [opening, setOpening] = useState(/** @type {string | null} */ (null));
  const [sends, setSends] = useState(0);
  const [inspecting, setInspecting] = useState(false);
  const binding = useRef(/** @type {Promise<unknown> | null} */ (null));

  useEffect(() => {
    // Frames stop in a hidden page, and so does this: what nobody has seen stays unread.
    if (!tab?.unread || !state || !view.live) return;
    const frame = requestAnimationFrame(() => workspace.tab(tabId).markRead().catch(report));
    return () => cancelAnimationFrame(frame);
  }, [tab, !state, view?.live]);

  /** @param {string} text */
  const bindNewRun = async (text) => {
    if (!chosen.length) throw new Error("Choose an agent first.");
    const created = await client.createRun({ agents: chosen, title: gist(text, 60) || undefined, mentions: true });
    await workspace.openTab({ id: tabId, run: created.id });
  };
  /** @param {string} text @param {Options} options */
  const send = async (text, options) => {
    setSends(sends + 1);
    try {
      if (!state && !tab?.run_id) {
        setOpening(text);
        // Sends that come before the view has the new run all go to that one.
        await (binding.current ??= bindNewRun(text)).catch((error) => {
          binding.current = null;
          throw error;
        });
      }
      await workspace.tab(tabId).send(text, options);
    } catch (error) {
      setOpening(null);
      throw error;
    }
  };
  const started = Boolean(state?.messages.length);
  useEffect(() => setOpening(null), [started]);
  useEffect(() => void (binding.current = null), [run]);

  const unacknowledged = view?.sending.filter(({ replaces }) => !replaces) ?? []; // an edit shows in its editor
  const sending = opening !== null && !started ? [{ id: "", text: opening }] : unacknowledged;
  const title = (state ?? row)?.title;
  const stop = run && state && shownActivity(state) !== "idle" ? () => run.stop({ generation: state.generation }) : null;
  const parent = row?.parent;
  const refusal = view?.error?.code === "unreachable" ? null : view?.error; // being cut off has its own banner
  const closeInspector = () => {
    setInspecting(false);
    document.getElementById("inspect")?.focus();
  };
  return html`
    <main>
      <header>
        ${menu}
        <h1>${title ?? state?.id ?? tab?.run_id ?? "New conversation"}</h1>
        ${parent && html`<button class="link" onClick=${() => show(parent)}>Parent run</button>`}
        <span class="gist">${state?.agents.join(", ")}</span>
        ${
          state &&
          html`<${IconButton} id="inspect" icon="inspect" label="Inspector" aria-expanded=${inspecting}
          onClick=${() => setInspecting(!inspecting)} />`
        }
      </header>
      ${notices}
      ${refusal && html`<p class="banner" role="alert">${refusal.message}</p>`}
      <${Scroller} sends=${sends}>
        ${!state && !tab?.run_id && !sending.length && html`<${Welcome} chosen=${chosen} choose=${choose} />`}
        ${
          !state && tab?.run_id && !view?.live && !refusal &&
          html`<p class="status">This conversation will load when the connection is back.</p>`
        }
        ${run && html`<${Messages} key=${run.id} run=${run} state=${state} />`}
        ${run && html`<${Failures} turns=${state?.turns} retry=${() => attempt(run.regenerate())} />`}
        ${sending.map(({ id, text }) => html`<${Sending} key=${id} text=${text} />`)}
        <${Status} state=${state} row=${row} sending=${sending.length > 0} />
      <//>
      <div class="dock column">
        ${
          state &&
          html`<div class="panels">
            <${Item} as=${Questions} run=${run} view=${view} questions=${state.questions} allowed=${state.allowed_tools}
              subAgents=${state.children} />
            <${Item} as=${SubAgents} of=${state.children} />
            <${Item} as=${PendingPanel} run=${run} pending=${state.pending} held=${state.held} />
          </div>`
        }
        <${Composer} tabId=${tabId} agents=${state?.agents ?? chosen} send=${send} stop=${stop} />
      </div>
      ${state && html`<${Item} as=${Announcer} state=${state} />`}
    </main>
    ${inspecting && view && run &&
    html`<${Item} as=${Inspector} key=${run.id} ...${{ run, state }} ...${view.stats} close=${closeInspector} />`}
  `;
}
