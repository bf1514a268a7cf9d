// The editor in which a sent or queued message is changed.

import { focusComposer, focusOnMount, isSubmitKey, withFieldValue } from "../base/dom.js";
import { html, useState } from "../base/preact.js";

/**
 * A text field with Save and Cancel, which takes the place of the text that it edits. Enter saves and Escape cancels.
 * @param {object} props
 * @param {string} props.label The field's name for screen readers.
 * @param {string} props.text
 * @param {(text: string) => Promise<boolean>} props.save Gives whether it succeeded. If not, the editor stays open.
 * @param {() => void} props.close
 */
export function InlineEditor({ label, text, save, close }) {
  const [draft, setDraft] = useState(text);
  const [saving, setSaving] = useState(false);
  const leave = () => {
    close();
    focusComposer();
  };
  const submit = async () => {
    if (saving || !draft.trim()) return;
    setSaving(true);
    if (await save(draft)) leave();
    setSaving(false);
  };
  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    if (event.key === "Escape" && !event.isComposing) leave();
    if (!isSubmitKey(event)) return;
    event.preventDefault();
    submit();
  };
  return html`<div class="editor">
    <textarea aria-label=${label} ref=${focusOnMount} value=${draft}
      onInput=${withFieldValue(setDraft)} onKeyDown=${onKeyDown} />
    <button onClick=${leave}>Cancel</button>
    <button class="primary" onClick=${submit}>Save</button>
  </div>`;
}
