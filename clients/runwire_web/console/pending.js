// Entries that are accepted and not in the transcript yet.
/** @import { Pending, Run } from "../client/index.js" */
import { useSession } from "./hooks.js";
import { html, useState } from "./preact.js";
import { Editor, IconButton, Item } from "./widgets.js";
import { gist } from "./words.js";

/** @type {Record<string, string>} */
const KINDS = { user: "Queued", tool_result: "Result", subagent: "Sub-agent", context: "Context" };

/** @param {{run: Run, entry: Pending}} props */
function Entry({ run, entry }) {
  const { attempt } = useSession();
  const [editing, setEditing] = useState(false);
  const save = (/** @type {string} */ text) => attempt(run.editPending(entry.id, text));
  const mine = entry.kind === "user";
  if (editing) {
    return html`<${Editor} label="Queued message" text=${entry.text} save=${save} close=${() => setEditing(false)} />`;
  }
  // Saving a text that came cut would lose its end.
  const editable = mine && !entry.dropped_chars;
  return html`
    <span class="tag ${entry.is_error ? "error" : ""}">
      ${entry.is_error ? "Error" : (KINDS[entry.kind] ?? entry.kind)}
    </span>
    ${!mine && entry.source && html`<code>${entry.source}</code>`}
    <span class="gist">${gist(entry.text, 200)}</span>
    ${editable && html`<${IconButton} icon="edit" label="Edit" onClick=${() => setEditing(true)} />`}
    ${mine && html`<${IconButton} icon="close" label="Recall" onClick=${() => attempt(run.recall(entry.id))} />`}
  `;
}

/** @param {{run: Run, pending: readonly Pending[], held: boolean}} props */
export const PendingPanel = ({ run, pending, held }) =>
  pending.length > 0 &&
  html`<section class="panel" aria-label="Pending">
    <h2>Pending <span>${pending.length}${held && " · held until you send again"}</span></h2>
    <ul>
      ${pending.map((entry) => html`<li key=${entry.id} class="row">
        <${Item} as=${Entry} run=${run} entry=${entry} />
      </li>`)}
    </ul>
  </section>`;
