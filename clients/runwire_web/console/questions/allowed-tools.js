// The panel of tools whose approval a person has had remembered, with "Always allow".

/** @import { Run } from "../../client/index.js" */
import { asEscapedText } from "../base/formatting.js";
import { usePage } from "../base/page-context.js";
import { html } from "../base/preact.js";
import { Icon } from "../components/icons.js";

/**
 * A button for each tool that is always allowed in the run. A click makes that tool ask for approval again.
 * @param {{run: Run, tools: readonly string[]}} props
 */
export function AllowedTools({ run, tools }) {
  const { tryAction } = usePage();
  if (!tools.length) return null;
  /** @param {string} tool */
  const drawTool = (tool) =>
    html`<button key=${tool} class="chip" aria-label="Forget ${tool}" title="Ask again before ${tool} runs"
      onClick=${() => tryAction(run.forgetApproval(tool))}>
      <span>${asEscapedText(tool)}</span><${Icon} name="close" />
    </button>`;
  return html`<section class="panel allowed" aria-label="Always allowed">
    <h2>Always allowed <span>only in the turns of whoever allowed it</span></h2>
    ${tools.map(drawTool)}
  </section>`;
}
