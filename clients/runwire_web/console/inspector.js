// What a run is waiting for, and how well this page's copy of it has fared.
/** @import { Run, RunState, Wait } from "../client/index.js" */
import { useNow, usePolled, useSession } from "./hooks.js";
import { html, useState } from "./preact.js";
import { shownActivity } from "./status.js";
import { focus, IconButton, isSubmit } from "./widgets.js";
import { activityName, duration, number } from "./words.js";

/** @param {{title: string, facts: Record<string, unknown>}} props */
const Facts = ({ title, facts }) =>
  html`<h3>${title}</h3>
    <dl>
      ${Object.entries(facts).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value ?? "…"}</dd></div>`)}
    </dl>`;

/** @param {{waits: readonly Wait[]}} props */
function Why({ waits }) {
  const now = useNow();
  if (!waits.length) return html`<p class="quiet">Nothing is unfinished.</p>`;
  /** @param {Wait} wait */
  const line = ({ kind, name, waits_for, holder, deadline }) =>
    html`<li>
      <span class="tag">${kind}</span> <strong>${name}</strong> waits for ${waits_for}
      ${holder && html`<small>Held by ${holder}</small>`}
      ${deadline && html`<small>Times out in ${duration(deadline - now)}</small>`}
    </li>`;
  return html`<ul class="why">
    ${waits.slice(0, 100).map(line)} ${waits.length > 100 && html`<li>and ${number(waits.length - 100)} more</li>`}
  </ul>`;
}

/** @param {{run: Run, state: RunState, gaps: number, resyncs: number, close: () => void}} props */
export function Inspector({ run, state, gaps, resyncs, close }) {
  const { attempt } = useSession();
  const [waits, counts] = usePolled(() => Promise.all([run.why(), run.stats()]), 1000, [run]) ?? [];
  const [deleting, setDeleting] = useState(false);
  /** @param {{currentTarget: HTMLInputElement}} event */
  const rename = ({ currentTarget: { value } }) => value.trim() && attempt(run.update({ title: value }));
  /** @param {KeyboardEvent & {currentTarget: HTMLElement}} event */
  const confirm = (event) => isSubmit(event) && event.currentTarget.blur();
  const { position, usage } = state;
  const about = {
    Id: state.id,
    Activity: activityName(shownActivity(state)),
    Generation: state.generation,
    Position: `${position.epoch} · ${position.seq}`,
    "Tokens in": number(usage.input_tokens),
    "Tokens out": number(usage.output_tokens),
  };
  const repairs = {
    Gaps: gaps,
    Resyncs: resyncs,
    "Gaps at the gateway": counts?.gaps,
    "Refused writes": counts?.refused_writes,
  };
  const turns = state.turns.map(
    ({ agent, state, attempt, reason }) =>
      html`<div><dt>${agent}</dt><dd>${reason ?? state}${attempt > 1 && `, attempt ${attempt}`}</dd></div>`,
  );
  return html`<aside class="inspector" aria-label="Inspector"
    onKeyDown=${(/** @type {KeyboardEvent} */ { key }) => key === "Escape" && close()}>
    <header><h2>Inspector</h2><${IconButton} icon="close" label="Close the inspector" onClick=${close} /></header>
    <div class="body">
      <h3>Why</h3>
      ${waits && html`<${Why} waits=${waits} />`}
      <${Facts} title="Run" facts=${about} />
      ${turns.length > 0 && html`<h3>Turns</h3><dl>${turns}</dl>`}
      <${Facts} title="Repairs" facts=${repairs} />
      <h3><label for="title">Title</label></h3>
      <input id="title" key=${state.title} defaultValue=${state.title} onChange=${rename} onKeyDown=${confirm} />
      <div class="controls">
        ${
          deleting
            ? html`<button key="keep" ref=${focus} onClick=${() => setDeleting(false)}>Keep it</button>
              <button class="danger" onClick=${() => attempt(run.delete())}>Delete for good</button>`
            : html`<button onClick=${() => setDeleting(true)}>Delete this run</button>`
        }
      </div>
    </div>
  </aside>`;
}
