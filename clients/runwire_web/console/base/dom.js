// Small functions for the keyboard, the focus, form fields and the clipboard.

/** The id of the composer's text field. */
export const COMPOSER_FIELD_ID = "message";
/** How long a button says that it has copied something. */
export const COPIED_MS = 1500;
/** The `keyCode` of a key that an input method has used. */
const IME_KEY_CODE = 229;

/**
 * Whether a key press is an Enter that submits a field: one without Shift, which confirms no input method's text.
 * Safari ends the composition before it reports that Enter, so there only the key code tells.
 * @param {KeyboardEvent} event
 */
export function isSubmitKey(event) {
  return event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== IME_KEY_CODE;
}

/**
 * Give an element the keyboard focus when it appears. Pass this function as the element's `ref`.
 * @param {HTMLElement | null} element
 */
export function focusOnMount(element) {
  queueMicrotask(() => element?.focus());
}

/** Move the keyboard focus to the field in which the next message is written. */
export function focusComposer() {
  document.getElementById(COMPOSER_FIELD_ID)?.focus();
}

/**
 * Make an event handler for a form field, which calls `setValue` with the field's value.
 * @param {(value: string) => void} setValue
 */
export function withFieldValue(setValue) {
  return (/** @type {{currentTarget: HTMLInputElement}} */ event) => setValue(event.currentTarget.value);
}

/**
 * Put a text on the clipboard. It uses `execCommand`, because plain HTTP pages have no `navigator.clipboard`.
 * @param {string} text
 */
export function copyToClipboard(text) {
  /** @param {ClipboardEvent} event */
  const fillClipboard = (event) => {
    event.preventDefault();
    event.clipboardData?.setData("text/plain", text);
  };
  document.addEventListener("copy", fillClipboard);
  document.execCommand("copy");
  document.removeEventListener("copy", fillClipboard);
}
