// The small pieces that the whole page uses.
import { useNow } from "./hooks.js";
import { Component, h, html, useState } from "./preact.js";
import { activityName, duration } from "./words.js";

const ICONS = {
  attach: "M20 11.5l-8 8a5 5 0 01-7-7l8.3-8.3a3.3 3.3 0 014.7 4.7l-8.2 8.2a1.7 1.7 0 01-2.4-2.4L15 7",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM15 9V4H4v11h5",
  down: "M12 5v14M6 13l6 6 6-6",
  edit: "M4 20l1-4L16.5 4.5a2.1 2.1 0 013 3L8 19z",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  inspect: "M4 5h16v14H4zM15 5v14",
  link: "M14 5h5v5M19 5l-8 8M18 14v5H5V6h5",
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  regenerate: "M19.5 12a7.5 7.5 0 11-2.5-5.6L19.5 9M19.5 4v5h-5",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7.5 7.5h9v9h-9z",
  theme: "M20 14.5A8.2 8.2 0 019.5 4 8.2 8.2 0 1020 14.5z",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
};

/** @param {{name: keyof typeof ICONS}} props */
export const Icon = ({ name }) =>
  html`<svg class="icon ${name}" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;

/** @param {{icon: keyof typeof ICONS, label: string, kind?: string}} props */
export const IconButton = ({ icon, label, kind = "", ...rest }) =>
  html`<button type="button" class="icon-button ${kind}" aria-label=${label} title=${label} ...${rest}>
    <${Icon} name=${icon} />
  </button>`;

/**
 * A button that takes no click until it is `steady`. The keyboard reaches it only by way of its card, so need not wait.
 * @param {{steady: boolean, disabled?: boolean, onClick: () => void}} props
 */
export const SteadyButton = ({ steady, disabled = false, onClick, ...rest }) =>
  html`<button aria-disabled=${!steady || disabled} disabled=${disabled} ...${rest}
    onClick=${(/** @type {{currentTarget: Element}} */ { currentTarget }) =>
      (steady || currentTarget.matches(":focus-visible")) && onClick()} />`;

/** A spinner, or the dot of a run that waits for a person. @param {{activity?: string}} props */
export const Activity = ({ activity = "idle" }) =>
  activity !== "idle" &&
  html`<span
    class=${activity === "waiting_for_user" ? "asking" : `spinner ${activity}`}
    role="img"
    aria-label=${activityName(activity)}
  />`;

/** @param {{since?: number | null}} props */
export function Age({ since }) {
  const now = useNow();
  return since != null && html`<span class="age">${duration(now - since)}</span>`;
}

/**
 * A `<details>` whose content costs nothing until it is open.
 * @param {{kind: string, summary: unknown, open?: boolean, children: unknown}} props
 */
export function Fold({ kind, summary, open = false, children }) {
  const [chosen, choose] = useState(/** @type {boolean | undefined} */ (undefined));
  const shown = chosen ?? open;
  /** @param {Event} event */
  const toggle = (event) => {
    event.preventDefault();
    choose(!shown);
  };
  return html`<details class=${kind} open=${shown}>
    <summary onClick=${toggle}>${summary}</summary>
    ${shown && children}
  </details>`;
}

/**
 * Draws `as` with the other props, and again only when one changes. If it throws, only this item is lost.
 */
export class Item extends Component {
  /** @param {Record<string, unknown>} props @param {{failed?: object}} state */
  shouldComponentUpdate(props, state) {
    return state !== this.state || Object.keys(props).some((name) => props[name] !== this.props[name]);
  }

  /** @param {unknown} error */
  componentDidCatch(error) {
    console.error(error);
    this.setState({ failed: this.props });
  }

  render() {
    const { as, ...props } = this.props;
    return this.state.failed === this.props
      ? html`<p class="fallback"><${Icon} name="warning" /> This item could not be drawn.</p>`
      : h(as, props);
  }
}

/** Whether a key is the Enter that sends. Safari ends a composition first, and marks its key as 229. */
export const isSubmit = (/** @type {KeyboardEvent} */ event) =>
  event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229;

/**
 * Edits a text in place. Enter saves and Escape gives up.
 * @param {{label: string, text: string, save: (text: string) => Promise<boolean>, close: () => void}} props
 */
export function Editor({ label, text, save, close }) {
  const [draft, setDraft] = useState(text);
  const [saving, setSaving] = useState(false);
  const leave = () => {
    close();
    document.getElementById("message")?.focus();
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
    if (!isSubmit(event)) return;
    event.preventDefault();
    submit();
  };
  return html`<div class="editor">
    <textarea aria-label=${label} ref=${focus} value=${draft} onInput=${typed(setDraft)} onKeyDown=${onKeyDown} />
    <button onClick=${leave}>Cancel</button>
    <button class="primary" onClick=${submit}>Save</button>
  </div>`;
}

/** As a `ref`, it gives a new element the keyboard. @param {HTMLElement | null} element */
export const focus = (element) => queueMicrotask(() => element?.focus());

/** A handler that passes on a field's value. @param {(value: string) => void} set */
export const typed = (set) => (/** @type {{currentTarget: HTMLInputElement}} */ event) =>
  set(event.currentTarget.value);

/** Plain HTTP has no `navigator.clipboard`, but this works everywhere. @param {string} text */
export function copy(text) {
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.preventDefault();
    event.clipboardData?.setData("text/plain", text);
  };
  document.addEventListener("copy", fill);
  document.execCommand("copy");
  document.removeEventListener("copy", fill);
}
