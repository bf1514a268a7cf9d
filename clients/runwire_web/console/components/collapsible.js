// A section that the reader can open and close.

import { html, useState } from "../base/preact.js";

/**
 * A `<details>` element whose content is not drawn at all while it is closed.
 * It is open or closed as `open` says, until the reader has clicked it. From then on the reader's choice holds.
 * @param {{kind: string, summary: unknown, open?: boolean, children: unknown}} props `kind` holds its CSS classes.
 */
export function Collapsible({ kind, summary, open = false, children }) {
  const [openedByReader, setOpenedByReader] = useState(/** @type {boolean | undefined} */ (undefined));
  const isOpen = openedByReader ?? open;
  /** @param {Event} event */
  const toggle = (event) => {
    event.preventDefault();
    setOpenedByReader(!isOpen);
  };
  return html`<details class=${kind} open=${isOpen}>
    <summary onClick=${toggle}>${summary}</summary>
    ${isOpen && children}
  </details>`;
}
