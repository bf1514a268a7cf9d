// The tree of sub-agents. A branch watches its own run, and only while it is open.
/** @import { ChildState } from "../client/index.js" */
import { useSession, useView } from "./hooks.js";
import { html, useState } from "./preact.js";
import { shownActivity } from "./status.js";
import { Activity, Age, Fold, Icon, Item } from "./widgets.js";
import { activityName, ENDINGS, number } from "./words.js";

const PAGE = 50;

/** Live children come first, and then those that hold a message. @param {ChildState} child */
const rank = (child) => (shownActivity(child) !== "idle" ? 0 : child.held ? 1 : 2);

/** @param {{runId: string}} props */
function Branch({ runId }) {
  const { client } = useSession();
  const { state } = useView(() => client.run(runId).watch(), [runId]);
  if (!state) return null;
  return state.children.length ? html`<${Tree} of=${state.children} />` : html`<p class="leaf">No sub-agents</p>`;
}

/** @param {{child: ChildState}} props */
function Child({ child }) {
  const { show } = useSession();
  const activity = shownActivity(child);
  const idle = activity === "idle";
  const summary = html`
    ${idle ? html`<span class="ended" />` : html`<${Activity} activity=${activity} />`}
    <strong>${child.name}</strong>
    <span class="gist">${child.agent}</span>
    ${child.held && html`<span class="tag" title="Open it to send or recall the message">Holds a message</span>`}
    <span class="state">${idle && child.ending ? ENDINGS[child.ending.state].label : activityName(activity)}</span>
    ${child.activity !== "idle" && html`<${Age} since=${child.started_at} />`}
  `;
  return html`
    <${Fold} kind="branch" summary=${summary}><${Branch} runId=${child.run_id} /><//>
    <button class="icon-button" aria-label="Open ${child.name}" title="Open in a tab"
      onClick=${() => show(child.run_id)}>
      <${Icon} name="link" />
    </button>
  `;
}

/** @param {{of: readonly ChildState[]}} props */
function Tree({ of }) {
  const [most, setMost] = useState(PAGE);
  const shown = [...of].sort((a, b) => rank(a) - rank(b)).slice(0, most);
  return html`<ul class="tree">
    ${shown.map((child) => html`<li key=${child.run_id}><${Item} as=${Child} child=${child} /></li>`)}
    ${
      of.length > most &&
      html`<li>
        <button class="link" onClick=${() => setMost(most + PAGE)}>${number(of.length - most)} more</button>
      </li>`
    }
  </ul>`;
}

/** @param {{of: readonly ChildState[]}} props */
export function SubAgents({ of }) {
  const live = of.filter((child) => shownActivity(child) !== "idle").length;
  const tally = live ? `${number(live)} of ${number(of.length)} working` : number(of.length);
  const holding = of.filter((child) => child.held).length;
  const summary = html`<h2>Sub-agents <span>${tally}${holding > 0 && ` · ${number(holding)} holding a message`}</span></h2>`;
  return (
    of.length > 0 &&
    html`<section class="panel" aria-label="Sub-agents">
      <${Fold} kind="branch" open=${live + holding > 0} summary=${summary}><${Tree} of=${of} /><//>
    </section>`
  );
}
