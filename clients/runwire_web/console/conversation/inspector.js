// The inspector: a side panel that shows what a run waits for and its counters, and that renames or deletes the run.

/** @import { Run, RunState, TurnState, Wait } from "../../client/index.js" */
import { focusOnMount, isSubmitKey, withFieldValue } from "../base/dom.js";
import { formatDuration, formatNumber } from "../base/formatting.js";
import { useNowSeconds, usePolled } from "../base/hooks.js";
import { activityLabel } from "../base/labels.js";
import { usePage } from "../base/page-context.js";
import { html, useState } from "../base/preact.js";
import { shownActivity } from "../components/activity.js";
import { IconButton } from "../components/buttons.js";

const POLL_MS = 1000;
const MAX_SHOWN_WAITS = 100;

/**
 * A heading over a list of names and values. A value that has not loaded is shown as "…".
 * @param {{title: string, rows: [name: string, value: unknown][]}} props
 */
function ValueList({ title, rows }) {
  return html`<h3>${title}</h3>
    <dl>${rows.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value ?? "…"}</dd></div>`)}</dl>`;
}

/**
 * The reply of `Run.why()` as a list: each unfinished thing, what it waits for, its worker and its deadline.
 * @param {{waits: readonly Wait[]}} props
 */
function WaitList({ waits }) {
  const now = useNowSeconds();
  if (!waits.length) return html`<p class="quiet">Nothing is unfinished.</p>`;
  /** @param {Wait} wait */
  const drawWait = ({ kind, name, waits_for, holder, deadline }) =>
    html`<li>
      <span class="tag">${kind}</span> <strong>${name}</strong> waits for ${waits_for}
      ${holder && html`<small>Held by ${holder}</small>`}
      ${deadline && html`<small>Times out in ${formatDuration(deadline - now)}</small>`}
    </li>`;
  const hiddenCount = waits.length - MAX_SHOWN_WAITS;
  return html`<ul class="why">
    ${waits.slice(0, MAX_SHOWN_WAITS).map(drawWait)}
    ${hiddenCount > 0 && html`<li>and ${formatNumber(hiddenCount)} more</li>`}
  </ul>`;
}

/**
 * A turn as a row of a `ValueList`: its agent, and then its state or the reason why it ended, and its attempt.
 * @param {TurnState} turn
 */
function turnRow({ agent, state, attempt, reason }) {
  const attemptSuffix = attempt > 1 ? `, attempt ${attempt}` : "";
  return [agent, (reason ?? state) + attemptSuffix];
}

/**
 * A button that deletes the run, after a second click to confirm.
 * @param {{run: Run}} props
 */
function DeleteButton({ run }) {
  const { tryAction } = usePage();
  const [confirming, setConfirming] = useState(false);
  if (!confirming) return html`<button onClick=${() => setConfirming(true)}>Delete this run</button>`;
  return html`<button key="keep" ref=${focusOnMount} onClick=${() => setConfirming(false)}>Keep it</button>
    <button key="delete" class="danger" onClick=${() => tryAction(run.delete())}>Delete for good</button>`;
}

/**
 * The side panel of one run. It fetches the run's waits and the gateway's counters each second.
 * @param {object} props
 * @param {Run} props.run
 * @param {RunState} props.state
 * @param {number} props.gaps How often this page's view has missed steps.
 * @param {number} props.resyncs How many snapshots this page's view has taken after the first.
 * @param {() => void} props.close
 */
export function Inspector({ run, state, gaps, resyncs, close }) {
  const { tryAction } = usePage();
  const [waits, runStats] = usePolled(() => Promise.all([run.why(), run.stats()]), POLL_MS, [run]) ?? [];
  const rename = withFieldValue((title) => {
    if (title.trim()) tryAction(run.update({ title }));
  });
  /** @param {KeyboardEvent & {currentTarget: HTMLElement}} event */
  const blurOnEnter = (event) => isSubmitKey(event) && event.currentTarget.blur();
  const { position, usage } = state;
  const runRows = [
    ["Id", state.id],
    ["Activity", activityLabel(shownActivity(state))],
    ["Generation", state.generation],
    ["Position", `${position.epoch} · ${position.seq}`],
    ["Tokens in", formatNumber(usage.input_tokens)],
    ["Tokens out", formatNumber(usage.output_tokens)],
  ];
  const repairRows = [
    ["Gaps", gaps],
    ["Resyncs", resyncs],
    ["Gaps at the gateway", runStats?.gaps],
    ["Refused writes", runStats?.refused_writes],
  ];
  return html`<aside class="inspector" aria-label="Inspector"
    onKeyDown=${(/** @type {KeyboardEvent} */ { key }) => key === "Escape" && close()}>
    <header><h2>Inspector</h2><${IconButton} icon="close" label="Close the inspector" onClick=${close} /></header>
    <div class="body">
      <h3>Why</h3>
      ${waits && html`<${WaitList} waits=${waits} />`}
      <${ValueList} title="Run" rows=${runRows} />
      ${state.turns.length > 0 && html`<${ValueList} title="Turns" rows=${state.turns.map(turnRow)} />`}
      <${ValueList} title="Repairs" rows=${repairRows} />
      <h3><label for="title">Title</label></h3>
      <input id="title" key=${state.title} defaultValue=${state.title} onChange=${rename} onKeyDown=${blurOnEnter} />
      <div class="controls"><${DeleteButton} run=${run} /></div>
    </div>
  </aside>`;
}
