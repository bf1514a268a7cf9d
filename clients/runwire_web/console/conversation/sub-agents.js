// The panel with a run's tree of sub-agents. A branch watches its own run, and only while it is open.

/** @import { ChildState } from "../../client/index.js" */
import { formatNumber } from "../base/formatting.js";
import { useThrottledView } from "../base/hooks.js";
import { activityLabel, ENDINGS } from "../base/labels.js";
import { usePage } from "../base/page-context.js";
import { html, useState } from "../base/preact.js";
import { ActivityIcon, Age, isAtWork, shownActivity } from "../components/activity.js";
import { IconButton } from "../components/buttons.js";
import { Collapsible } from "../components/collapsible.js";
import { Isolated } from "../components/isolated.js";

/** How many sub-agents a list shows at first, and how many more at each click. */
const PAGE_SIZE = 50;

/**
 * The number by which a list sorts a sub-agent: first those at work, then those that hold a message, then the rest.
 * @param {ChildState} child
 */
function sortRank(child) {
  if (isAtWork(child)) return 0;
  return child.held ? 1 : 2;
}

/**
 * The content of an open branch: the sub-agents of the run `runId`, which it watches while it is mounted.
 * @param {{runId: string}} props
 */
function Branch({ runId }) {
  const { client } = usePage();
  const { state } = useThrottledView(() => client.run(runId).watch(), [runId]);
  if (!state) return null;
  if (!state.children.length) return html`<p class="leaf">No sub-agents</p>`;
  return html`<${SubAgentList} subAgents=${state.children} />`;
}

/**
 * One sub-agent's row: its name, how it stands, and a button that opens its tab. It unfolds to its own sub-agents.
 * @param {{child: ChildState}} props
 */
function SubAgentRow({ child }) {
  const { showRun } = usePage();
  const activity = shownActivity(child);
  const idle = activity === "idle";
  const stateLabel = idle && child.ending ? ENDINGS[child.ending.state].label : activityLabel(activity);
  const summary = html`
    ${idle ? html`<span class="ended" />` : html`<${ActivityIcon} activity=${activity} />`}
    <strong>${child.name}</strong>
    <span class="gist">${child.agent}</span>
    ${child.held && html`<span class="tag" title="Open it to send or recall the message">Holds a message</span>`}
    <span class="state">${stateLabel}</span>
    ${child.activity !== "idle" && html`<${Age} since=${child.started_at} />`}
  `;
  return html`
    <${Collapsible} kind="branch" summary=${summary}><${Branch} runId=${child.run_id} /><//>
    <${IconButton} icon="link" label="Open ${child.name}" title="Open in a tab"
      onClick=${() => showRun(child.run_id)} />
  `;
}

/**
 * One level of the tree of sub-agents, sorted and shown a page at a time.
 * @param {{subAgents: readonly ChildState[]}} props
 */
function SubAgentList({ subAgents }) {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const shown = subAgents.toSorted((a, b) => sortRank(a) - sortRank(b)).slice(0, limit);
  const hiddenCount = subAgents.length - limit;
  return html`<ul class="tree">
    ${shown.map((child) => html`<li key=${child.run_id}><${Isolated} as=${SubAgentRow} child=${child} /></li>`)}
    ${
      hiddenCount > 0 &&
      html`<li>
        <button class="link" onClick=${() => setLimit(limit + PAGE_SIZE)}>${formatNumber(hiddenCount)} more</button>
      </li>`
    }
  </ul>`;
}

/**
 * The tree of sub-agents under a heading that counts them. It opens by itself while any works or holds a message.
 * @param {{subAgents: readonly ChildState[]}} props
 */
export function SubAgentsPanel({ subAgents }) {
  if (!subAgents.length) return null;
  const workingCount = subAgents.filter(isAtWork).length;
  const holdingCount = subAgents.filter((child) => child.held).length;
  const total = formatNumber(subAgents.length);
  const workingText = workingCount ? `${formatNumber(workingCount)} of ${total} working` : total;
  const holdingText = holdingCount > 0 && ` · ${formatNumber(holdingCount)} holding a message`;
  const summary = html`<h2>Sub-agents <span>${workingText}${holdingText}</span></h2>`;
  return html`<section class="panel" aria-label="Sub-agents">
    <${Collapsible} kind="branch" open=${workingCount + holdingCount > 0} summary=${summary}>
      <${SubAgentList} subAgents=${subAgents} />
    <//>
  </section>`;
}
