// The panel of pending entries: what the broker has accepted, and has not put in the transcript yet.

/** @import { Pending, Run } from "../../client/index.js" */
import { excerpt } from "../base/formatting.js";
import { usePage } from "../base/page-context.js";
import { html, useState } from "../base/preact.js";
import { IconButton } from "../components/buttons.js";
import { InlineEditor } from "../components/inline-editor.js";
import { Isolated } from "../components/isolated.js";

/** @type {Record<string, string>} */
const KIND_LABELS = { user: "Queued", tool_result: "Result", subagent: "Sub-agent", context: "Context" };
const EXCERPT_CHARS = 200;

/**
 * One pending entry, with its kind and the start of its text. A person's queued message can be edited or recalled.
 * @param {{run: Run, entry: Pending}} props
 */
function PendingEntry({ run, entry }) {
  const { tryAction } = usePage();
  const [editing, setEditing] = useState(false);
  if (editing) {
    const save = (/** @type {string} */ text) => tryAction(run.editPending(entry.id, text));
    return html`<${InlineEditor} label="Queued message" text=${entry.text}
      save=${save} close=${() => setEditing(false)} />`;
  }
  const isUserMessage = entry.kind === "user";
  const editable = isUserMessage && !entry.dropped_chars; // saving a text that came cut would lose its end
  const recall = () => tryAction(run.recall(entry.id));
  return html`
    <span class="tag ${entry.is_error ? "error" : ""}">
      ${entry.is_error ? "Error" : (KIND_LABELS[entry.kind] ?? entry.kind)}
    </span>
    ${!isUserMessage && entry.source && html`<code>${entry.source}</code>`}
    <span class="gist">${excerpt(entry.text, EXCERPT_CHARS)}</span>
    ${editable && html`<${IconButton} icon="edit" label="Edit" onClick=${() => setEditing(true)} />`}
    ${isUserMessage && html`<${IconButton} icon="close" label="Recall" onClick=${recall} />`}
  `;
}

/**
 * The list of a run's pending entries, whose heading says if the queue is held. It is absent while there are none.
 * @param {{run: Run, pending: readonly Pending[], held: boolean}} props
 */
export function PendingPanel({ run, pending, held }) {
  if (!pending.length) return null;
  /** @param {Pending} entry */
  const drawEntry = (entry) =>
    html`<li key=${entry.id} class="row"><${Isolated} as=${PendingEntry} run=${run} entry=${entry} /></li>`;
  return html`<section class="panel" aria-label="Pending">
    <h2>Pending <span>${pending.length}${held && " · held until you send again"}</span></h2>
    <ul>${pending.map(drawEntry)}</ul>
  </section>`;
}
