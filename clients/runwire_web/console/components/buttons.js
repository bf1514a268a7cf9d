// Buttons that several parts of the page use.

/** @import { IconName } from "./icons.js" */
import { usePage } from "../base/page-context.js";
import { html } from "../base/preact.js";
import { Icon } from "./icons.js";

/**
 * A button that shows only an icon. `label` is its tooltip and its name for screen readers.
 * @param {{icon: IconName, label: string, kind?: string}} props `kind` holds more CSS classes.
 */
export function IconButton({ icon, label, kind = "", ...attributes }) {
  return html`<button type="button" class="icon-button ${kind}" aria-label=${label} title=${label} ...${attributes}>
    <${Icon} name=${icon} />
  </button>`;
}

/**
 * A button that looks like a link, and goes to the tab of another run.
 * @param {{runId: string, children: unknown}} props
 */
export function RunLink({ runId, children }) {
  const { showRun } = usePage();
  return html`<button class="link" onClick=${() => showRun(runId)}>${children}</button>`;
}
