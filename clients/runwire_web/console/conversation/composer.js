// The composer: the form in which the next message is written, with its files, its send mode and its recipient.

import { COMPOSER_FIELD_ID, isSubmitKey, withFieldValue } from "../base/dom.js";
import { useRedraw } from "../base/hooks.js";
import { usePage } from "../base/page-context.js";
import { html, useEffect, useRef, useState } from "../base/preact.js";
import { IconButton } from "../components/buttons.js";
import { Icon } from "../components/icons.js";

/**
 * A message that is being written.
 * @typedef {{text: string, files: File[]}} Draft
 */

/**
 * The send options that the composer sets.
 * @typedef {{mode?: any, to?: string, files: File[]}} ComposerOptions
 */

const MODE_LABELS = {
  "": "If busy: default",
  supersede: "Supersede",
  interrupt: "Interrupt",
  queue: "Queue",
  steer: "Steer",
  reject: "Reject",
};
const MODES_HELP = `What a message does to an answer that is under way.
Supersede: replace it. Interrupt: cut it short and keep it. Queue: wait for it.
Steer: join it at its next step. Reject: don't send.`;

/** @type {Draft} */
const EMPTY_DRAFT = { text: "", files: [] };

/**
 * Each tab's draft, by the tab's id. They are kept outside the component, so that a draft outlasts a switch of tabs.
 * @type {Map<string, Draft>}
 */
const drafts = new Map();

/**
 * Whether a draft has nothing to send.
 * @param {Draft} draft
 */
function isBlank({ text, files }) {
  return !text.trim() && !files.length;
}

/**
 * The form for the next message. A send empties it at once, and a send that fails puts the message back.
 * @param {object} props
 * @param {string} props.tabId
 * @param {readonly string[]} props.agents
 * @param {(text: string, options: ComposerOptions) => Promise<unknown>} props.send
 * @param {(() => Promise<unknown>) | null} props.stop Null while there is no work to stop.
 */
export function Composer({ tabId, agents, send, stop }) {
  const { tryAction } = usePage();
  const redraw = useRedraw();
  const [mode, setMode] = useState("");
  const [recipient, setRecipient] = useState("");
  const textField = useRef(/** @type {HTMLElement} */ ({}));
  const filePicker = useRef(/** @type {HTMLInputElement} */ ({}));
  const currentDraft = () => drafts.get(tabId) ?? EMPTY_DRAFT;
  /** @param {Partial<Draft>} changes */
  const changeDraft = (changes) => {
    drafts.set(tabId, { ...currentDraft(), ...changes });
    redraw();
  };
  // Take the focus, but not on a phone, where the keyboard would cover what the reader came to see.
  useEffect(() => {
    const typingElsewhere = document.activeElement?.matches("input, textarea");
    const hasMouse = matchMedia("(pointer: fine)").matches;
    if (hasMouse && !typingElsewhere) textField.current.focus();
  }, []);

  /**
   * Put a message that could not be sent back into the draft, ahead of whatever has been written since.
   * @param {Draft} failed
   */
  const restore = (failed) => {
    const { text, files } = currentDraft();
    changeDraft({ text: [failed.text, text].filter(Boolean).join("\n"), files: [...failed.files, ...files] });
  };
  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    const draft = currentDraft();
    if (isBlank(draft)) return;
    changeDraft(EMPTY_DRAFT);
    textField.current.focus();
    const to = agents.includes(recipient) ? recipient : undefined;
    const sent = await tryAction(send(draft.text, { files: draft.files, mode: mode || undefined, to }));
    if (!sent) restore(draft);
  };
  /**
   * Add to the draft the files that were picked, pasted or dropped.
   * @param {Event} event
   * @param {FileList | null | undefined} added
   */
  const attach = (event, added) => {
    if (!added?.length) return;
    event.preventDefault();
    changeDraft({ files: [...currentDraft().files, ...added] });
    filePicker.current.value = "";
  };

  const { text, files } = currentDraft();
  /** @param {File} file */
  const drawFile = (file) =>
    html`<button type="button" class="chip" aria-label="Remove ${file.name}"
      onClick=${() => changeDraft({ files: files.filter((other) => other !== file) })}>
      <${Icon} name="file" /><span>${file.name}</span><${Icon} name="close" />
    </button>`;
  return html`<form
    class="composer"
    onSubmit=${submit}
    onDragOver=${(/** @type {DragEvent} */ event) => event.preventDefault()}
    onDrop=${(/** @type {DragEvent} */ event) => attach(event, event.dataTransfer?.files)}
  >
    ${files.length > 0 && html`<div class="extras">${files.map(drawFile)}</div>`}
    <textarea
      id=${COMPOSER_FIELD_ID}
      ref=${textField}
      aria-label="Message"
      placeholder=${agents.length === 1 ? `Message ${agents[0]}` : "Write a message"}
      value=${text}
      onInput=${withFieldValue((text) => changeDraft({ text }))}
      onKeyDown=${(/** @type {KeyboardEvent} */ event) => isSubmitKey(event) && submit(event)}
      onPaste=${(/** @type {ClipboardEvent} */ event) => attach(event, event.clipboardData?.files)}
    />
    <div class="controls">
      <input type="file" multiple hidden ref=${filePicker}
        onChange=${(/** @type {Event} */ event) => attach(event, filePicker.current.files)} />
      <${IconButton} icon="attach" label="Attach files" onClick=${() => filePicker.current.click()} />
      <select aria-label="Send mode" title=${MODES_HELP} value=${mode} onChange=${withFieldValue(setMode)}>
        ${Object.entries(MODE_LABELS).map(([value, label]) => html`<option value=${value}>${label}</option>`)}
      </select>
      ${
        agents.length > 1 &&
        html`<select aria-label="Recipient" value=${recipient} onChange=${withFieldValue(setRecipient)}>
          <option value="">To everyone</option>
          ${agents.map((name) => html`<option value=${name}>To ${name}</option>`)}
        </select>`
      }
      <span class="gap" />
      ${stop && html`<${IconButton} icon="stop" kind="round" label="Stop" onClick=${() => tryAction(stop())} />`}
      <${IconButton} icon="send" kind="round primary" label="Send" type="submit" disabled=${isBlank({ text, files })} />
    </div>
  </form>`;
}
