// The console's icons, as inline SVG.

import { html } from "../base/preact.js";

/** The SVG path of each icon, on a grid of 24 by 24. */
const ICON_PATHS = {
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

/** @typedef {keyof typeof ICON_PATHS} IconName */

/**
 * A decorative icon, which screen readers skip.
 * @param {{name: IconName}} props
 */
export function Icon({ name }) {
  return html`<svg class="icon ${name}" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICON_PATHS[name]} /></svg>`;
}
