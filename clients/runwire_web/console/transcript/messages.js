// Draws one message of the transcript, with a component for each role but `tool`, which tool-call.js draws.

/** @import { Message, Run } from "../../client/index.js" */
import { visibleText } from "../../client/index.js";
import { COPIED_MS, copyToClipboard } from "../base/dom.js";
import { excerpt, formatCount } from "../base/formatting.js";
import { speakerName } from "../base/labels.js";
import { usePage } from "../base/page-context.js";
import { html, useState } from "../base/preact.js";
import { IconButton, RunLink } from "../components/buttons.js";
import { Collapsible } from "../components/collapsible.js";
import { Icon } from "../components/icons.js";
import { InlineEditor } from "../components/inline-editor.js";
import { Prose } from "../markdown/prose.js";
import { AttachedParts, SUMMARY_CHARS } from "./parts.js";
import { useSeenProse } from "./seen-prose.js";

/** @typedef {{run: Run, message: Message}} MessageProps */

/**
 * Return a message's prose, as `useSeenProse` does, with the means to fetch its start if that is missing.
 * `cutNotice` is a line that says how much is missing, and `loadWhole` fetches the whole message.
 * @param {MessageProps} props
 */
function useMessageProse({ run, message }) {
  const { tryAction } = usePage();
  const [wholeMessage, setWholeMessage] = useState(/** @type {Message | null} */ (null));
  const prose = useSeenProse(wholeMessage?.text.endsWith(message.text) ? wholeMessage : message);
  const loadWhole = () => tryAction(run.message(message.id).then(setWholeMessage));
  const cutNotice =
    prose.missingChars > 0 &&
    html`<p class="cut">
      ${formatCount(prose.missingChars, "earlier character")} not shown
      ${message.status !== "streaming" && html`<button class="link" onClick=${loadWhole}>Show all</button>`}
    </p>`;
  return { ...prose, cutNotice, loadWhole };
}

/**
 * Send an edited text in place of a user's message, with that message's files.
 * The files are fetched first, because the view's copies of them may be cut.
 * @param {Run} run
 * @param {Message} message
 * @param {string} editedText
 */
async function sendEdit(run, message, editedText) {
  const hasFiles = message.parts.some(({ type }) => type === "file");
  const parts = hasFiles ? (await run.message(message.id)).parts : [];
  await run.send(editedText, { replaces: message.id, files: parts.filter((part) => part.type === "file") });
}

/**
 * A person's message, which can be edited in place. One that went to a sub-agent links to that agent's transcript,
 * so that the parent's next text is not read as its answer.
 * @param {MessageProps & {severalAgents: boolean}} props
 */
export function UserMessage({ run, message, severalAgents }) {
  const { tryAction } = usePage();
  const { text, missingChars, cutNotice, loadWhole } = useMessageProse({ run, message });
  const [editing, setEditing] = useState(false);
  const startEditing = async () => {
    const hasWholeText = !missingChars || (await loadWhole());
    setEditing(hasWholeText);
  };
  const save = (/** @type {string} */ editedText) => tryAction(sendEdit(run, message, editedText));
  const { to, to_run_id } = message;
  const namesRecipient = to && (severalAgents || to_run_id);
  return html`<article class="message user" aria-label=${message.author ?? "You"}>
    ${namesRecipient && html`<p class="recipient quiet">To ${to}</p>`}
    ${cutNotice}
    ${
      editing
        ? html`<${InlineEditor} label="Edited message" text=${text} save=${save} close=${() => setEditing(false)} />`
        : html`<div class="line">
            <div class="actions"><${IconButton} icon="edit" label="Edit" onClick=${startEditing} /></div>
            ${text && html`<p class="bubble">${text}</p>`}
          </div>`
    }
    <${AttachedParts} run=${run} message=${message} />
    ${
      to_run_id &&
      html`<p class="recipient quiet"><${RunLink} runId=${to_run_id}>${to} answers in its own transcript<//></p>`
    }
  </article>`;
}

/**
 * A message that this page has sent, and that the run's state does not have yet.
 * @param {{text: string}} props
 */
export function SendingMessage({ text }) {
  return html`<article class="message user sending" aria-label="Sending">
    <p class="bubble">${text || "…"}</p>
  </article>`;
}

/**
 * The line under a finished answer: whether it was cut short, a button to copy it, and one to regenerate the last.
 * @param {MessageProps & {isLast: boolean}} props
 */
function AnswerFooter({ run, message, isLast }) {
  const { tryAction } = usePage();
  const [copied, setCopied] = useState(false);
  const copyAnswer = async () => {
    const wholeMessage = message.dropped_chars ? await run.message(message.id) : message;
    copyToClipboard(visibleText(wholeMessage));
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  };
  const regenerate = () => tryAction(run.regenerate());
  return html`<footer>
    ${message.status === "partial" && html`<span class="tag">Cut short</span>`}
    <div class="actions ${isLast ? "shown" : ""}">
      <${IconButton} icon=${copied ? "check" : "copy"} label="Copy answer" onClick=${() => tryAction(copyAnswer())} />
      ${isLast && html`<${IconButton} icon="regenerate" label="Regenerate" onClick=${regenerate} />`}
    </div>
  </footer>`;
}

/**
 * An agent's message: its reasoning, its text and its attached parts. Its tool calls are drawn separately, after it.
 * @param {object} props
 * @param {Run} props.run
 * @param {Message} props.message
 * @param {boolean} props.continues Whether the message before is the same agent's, so that this needs no heading.
 * @param {boolean} props.isLast Whether this is the last message of an idle run, which can be regenerated.
 */
export function AssistantMessage({ run, message, continues, isLast }) {
  const { text, reasoning, start, cutNotice } = useMessageProse({ run, message });
  const streaming = message.status === "streaming";
  const thinking = streaming && !text;
  const agent = speakerName(message);
  const [initial] = agent;
  const callCount = message.parts.filter(({ type }) => type === "tool_call").length;
  if (continues && callCount === message.parts.length) return null;
  return html`<article class="message assistant ${continues ? "continues" : ""}"
    aria-label=${agent} aria-busy=${streaming}>
    ${!continues && html`<h2><span class="avatar" aria-hidden="true">${initial}</span>${agent}</h2>`}
    ${cutNotice}
    ${
      reasoning &&
      html`<${Collapsible} kind="reasoning" open=${thinking} summary=${thinking ? "Thinking…" : "Reasoning"}>
        <${Prose} key=${start} text=${reasoning} streaming=${streaming} />
      <//>`
    }
    ${text && html`<${Prose} text=${text} start=${start} streaming=${streaming} />`}
    <${AttachedParts} run=${run} message=${message} />
    ${!streaming && callCount === 0 && html`<${AnswerFooter} ...${{ run, message, isLast }} />`}
  </article>`;
}

/**
 * A message with the role `context`, such as a note or a background sub-agent's answer, as a card that unfolds.
 * @param {MessageProps} props
 */
export function ContextMessage({ run, message }) {
  const { text, start, cutNotice } = useMessageProse({ run, message });
  const summary = html`<${Icon} name="file" />
    <strong>${message.author ? `From ${message.author}` : "Context"}</strong>
    <span class="gist">${excerpt(visibleText(message), SUMMARY_CHARS)}</span>`;
  return html`<${Collapsible} kind="card note" summary=${summary}>
    <div class="value">${cutNotice}<${Prose} text=${text} start=${start} streaming=${false} /></div>
  <//>`;
}
