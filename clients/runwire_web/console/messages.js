// One message of the transcript, by its role.
/** @import { Message, Run } from "../client/index.js" */
import { visibleText } from "../client/index.js";
import { useSession } from "./hooks.js";
import { Extra } from "./parts.js";
import { html, useState } from "./preact.js";
import { Prose, START, useProse } from "./prose.js";
import { copy, Editor, Fold, Icon, IconButton, Item } from "./widgets.js";
import { count, gist } from "./words.js";

/** @typedef {{run: Run, message: Message}} Props */

/** A message's prose, and a marker that loads its start where the view lacks that. @param {Props} props */
function useWhole({ run, message }) {
  const { attempt } = useSession();
  const [whole, setWhole] = useState(/** @type {Message | null} */ (null));
  const prose = useProse(whole ?? message);
  const load = () => attempt(run.message(message.id).then(setWhole));
  const marker =
    prose.missing > 0 &&
    html`<p class="cut">
      ${count(prose.missing, "earlier character")} not shown
      ${message.status !== "streaming" && html`<button class="link" onClick=${load}>Show all</button>`}
    </p>`;
  return { ...prose, marker, load };
}

/** @param {Props} props */
function Extras({ run, message }) {
  const parts = message.parts.filter(({ type }) => ["file", "source", "data"].includes(type));
  return (
    parts.length > 0 &&
    html`<div class="extras">${parts.map((part) => html`<${Item} as=${Extra} ...${{ run, message, part }} />`)}</div>`
  );
}

/** Under a message to a child, so that the parent's next text is not read as its answer. @param {{message: Message}} props */
function AnsweredElsewhere({ message: { to, to_run_id } }) {
  const { show } = useSession();
  if (!to_run_id) return null;
  return html`<p class="recipient quiet">
    <button class="link" onClick=${() => show(to_run_id)}>${to} answers in its own transcript</button>
  </p>`;
}

/** @param {Props & {severalAgents: boolean}} props */
export function UserMessage({ run, message, severalAgents }) {
  const { attempt } = useSession();
  const { text, marker, missing, load } = useWhole({ run, message });
  const [editing, setEditing] = useState(false);
  const edit = async () => setEditing(!missing || (await load()));
  /** @param {string} edited */
  const resend = async (edited) => {
    const hasFiles = message.parts.some(({ type }) => type === "file");
    const parts = hasFiles ? (await run.message(message.id)).parts : [];
    await run.send(edited, { replaces: message.id, files: parts.filter((part) => part.type === "file") });
  };
  const save = (/** @type {string} */ edited) => attempt(resend(edited));
  return html`<article class="message user" aria-label=${message.author ?? "You"}>
    ${message.to && (severalAgents || message.to_run_id) && html`<p class="recipient quiet">To ${message.to}</p>`}
    ${marker}
    ${
      editing
        ? html`<${Editor} label="Edited message" text=${text} save=${save} close=${() => setEditing(false)} />`
        : html`<div class="line">
          <div class="actions"><${IconButton} icon="edit" label="Edit" onClick=${edit} /></div>
          ${text && html`<p class="bubble">${text}</p>`}
        </div>`
    }
    <${Extras} run=${run} message=${message} />
    <${AnsweredElsewhere} message=${message} />
  </article>`;
}

/** A send that the broker has not acknowledged yet. @param {{text: string}} props */
export const Sending = ({ text }) =>
  html`<article class="message user sending" aria-label="Sending"><p class="bubble">${text || "…"}</p></article>`;

/** @param {Props & {continues: boolean, last: boolean}} props */
export function Answer({ run, message, continues, last }) {
  const { attempt } = useSession();
  const { text, reasoning, from, marker } = useWhole({ run, message });
  const [copied, setCopied] = useState(false);
  const streaming = message.status === "streaming";
  const thinking = streaming && !text;
  const agent = message.agent ?? "assistant";
  const copyAll = async () => {
    copy(visibleText(message.dropped_chars ? await run.message(message.id) : message));
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  const regenerate = () => attempt(run.regenerate());
  const calls = message.parts.some(({ type }) => type === "tool_call");
  if (continues && message.parts.every(({ type }) => type === "tool_call")) return null;
  return html`<article class="message assistant ${continues ? "continues" : ""}"
    aria-label=${agent} aria-busy=${streaming}>
    ${!continues && html`<h2><span class="avatar" aria-hidden="true">${[...agent][0]}</span>${agent}</h2>`} ${marker}
    ${
      reasoning &&
      html`<${Fold} kind="reasoning" open=${thinking} summary=${thinking ? "Thinking…" : "Reasoning"}>
      <${Prose} key=${from} text=${reasoning} from=${START} streaming=${streaming} />
    <//>`
    }
    ${text && html`<${Prose} text=${text} from=${from} streaming=${streaming} />`}
    <${Extras} run=${run} message=${message} />
    ${
      !streaming &&
      !calls &&
      html`<footer>
      ${message.status === "partial" && html`<span class="tag">Cut short</span>`}
      <div class="actions ${last ? "shown" : ""}">
        <${IconButton} icon=${copied ? "check" : "copy"} label="Copy answer" onClick=${() => attempt(copyAll())} />
        ${last && html`<${IconButton} icon="regenerate" label="Regenerate" onClick=${regenerate} />`}
      </div>
    </footer>`
    }
  </article>`;
}

/**
 * Context, such as a background sub-agent's answer.
 * @param {Props} props
 */
export function Note({ run, message }) {
  const { text, from, marker } = useWhole({ run, message });
  const summary = html`<${Icon} name="file" />
    <strong>${message.author ? `From ${message.author}` : "Context"}</strong>
    <span class="gist">${gist(visibleText(message), 120)}</span>`;
  return html`<${Fold} kind="card note" summary=${summary}>
    <div class="value">${marker}<${Prose} text=${text} from=${from} streaming=${false} /></div>
  <//>`;
}
