// Where the next message is written.
import { useSession } from "./hooks.js";
import { html, useEffect, useRef, useState } from "./preact.js";
import { Icon, IconButton, isSubmit, typed } from "./widgets.js";

/** @typedef {{text: string, files: File[]}} Draft */
/** @typedef {{mode?: any, to?: string, files: File[]}} Options */

const MODES = {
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
const EMPTY = { text: "", files: [] };

/** By tab, so that a draft outlasts a switch. @type {Map<string, Draft>} */
const drafts = new Map();

/**
 * @param {object} props
 * @param {string} props.tabId
 * @param {readonly string[]} props.agents
 * @param {(text: string, options: Options) => Promise<unknown>} props.send
 * @param {(() => Promise<unknown>) | null} props.stop
 */
export function Composer({ tabId, agents, send, stop }) {
  const { attempt } = useSession();
  const [, redraw] = useState({});
  const [mode, setMode] = useState("");
  const [to, setTo] = useState("");
  const field = useRef(/** @type {HTMLElement} */ ({}));
  const picker = useRef(/** @type {HTMLInputElement} */ ({}));
  const draft = () => drafts.get(tabId) ?? EMPTY;
  /** @param {Partial<Draft>} changes */
  const change = (changes) => {
    drafts.set(tabId, { ...draft(), ...changes });
    redraw({});
  };
  // On a phone the keyboard would cover what the reader came to see.
  useEffect(() => {
    const free = !document.activeElement?.matches("input, textarea");
    if (free && matchMedia("(pointer: fine)").matches) field.current.focus();
  }, []);

  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    const { text, files } = draft();
    if (!text.trim() && !files.length) return;
    change(EMPTY);
    field.current.focus();
    if (await attempt(send(text, { files, mode: mode || undefined, to: agents.includes(to) ? to : undefined }))) return;
    change({ text: [text, draft().text].filter(Boolean).join("\n"), files: [...files, ...draft().files] });
  };
  /** @param {Event} event @param {FileList | null | undefined} added */
  const attach = (event, added) => {
    if (!added?.length) return;
    event.preventDefault();
    change({ files: [...draft().files, ...added] });
    picker.current.value = "";
  };

  const { text, files } = draft();
  /** @param {File} file */
  const chip = (file) =>
    html`<button type="button" class="chip" aria-label="Remove ${file.name}"
      onClick=${() => change({ files: files.filter((other) => other !== file) })}>
      <${Icon} name="file" /><span>${file.name}</span><${Icon} name="close" />
    </button>`;
  return html`<form
    class="composer"
    onSubmit=${submit}
    onDragOver=${(/** @type {DragEvent} */ event) => event.preventDefault()}
    onDrop=${(/** @type {DragEvent} */ event) => attach(event, event.dataTransfer?.files)}
  >
    ${files.length > 0 && html`<div class="extras">${files.map(chip)}</div>`}
    <textarea
      id="message"
      ref=${field}
      aria-label="Message"
      placeholder=${agents.length === 1 ? `Message ${agents[0]}` : "Write a message"}
      value=${text}
      onInput=${typed((text) => change({ text }))}
      onKeyDown=${(/** @type {KeyboardEvent} */ event) => isSubmit(event) && submit(event)}
      onPaste=${(/** @type {ClipboardEvent} */ event) => attach(event, event.clipboardData?.files)}
    />
    <div class="controls">
      <input type="file" multiple hidden ref=${picker}
        onChange=${(/** @type {Event} */ event) => attach(event, picker.current.files)} />
      <${IconButton} icon="attach" label="Attach files" onClick=${() => picker.current.click()} />
      <select aria-label="Send mode" title=${MODES_HELP} value=${mode} onChange=${typed(setMode)}>
        ${Object.entries(MODES).map(([value, name]) => html`<option value=${value}>${name}</option>`)}
      </select>
      ${
        agents.length > 1 &&
        html`<select aria-label="Recipient" value=${to} onChange=${typed(setTo)}>
        <option value="">To everyone</option>
        ${agents.map((name) => html`<option value=${name}>To ${name}</option>`)}
      </select>`
      }
      <span class="gap" />
      ${stop && html`<${IconButton} icon="stop" kind="round" label="Stop" onClick=${() => attempt(stop())} />`}
      <${IconButton} icon="send" kind="round primary" label="Send" type="submit"
        disabled=${!text.trim() && !files.length} />
    </div>
  </form>`;
}
