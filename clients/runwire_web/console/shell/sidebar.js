// The sidebar, which lists the workspace's tabs and the space's other runs.

/** @import { Ending, RunSummary, TabState } from "../../client/index.js" */
import { ENDINGS } from "../base/labels.js";
import { usePage } from "../base/page-context.js";
import { html } from "../base/preact.js";
import { ActivityIcon, Age, isAtWork, shownActivity } from "../components/activity.js";
import { IconButton } from "../components/buttons.js";
import { Icon } from "../components/icons.js";
import { Isolated } from "../components/isolated.js";
import { switchTheme } from "./theme.js";

const MAX_OTHER_RUNS = 200;

/**
 * An icon that says how a run's last exchange ended.
 * @param {{ending: Ending}} props
 */
function EndingIcon({ ending: { state } }) {
  const { icon, label } = ENDINGS[state];
  return html`<span class="ending ${state}" role="img" aria-label=${label} title=${label}>
    <${Icon} name=${icon} />
  </span>`;
}

/**
 * The content of a sidebar entry: its name, its age and spinner, and its marks for unread and for how it ended.
 * The selected tab has neither mark, since its transcript is in sight and says more.
 * @param {{name: string, row?: RunSummary, unread?: boolean, selected?: boolean}} props
 */
function EntryLabel({ name, row, unread, selected }) {
  return html`
    <span class="name">${name}</span>
    ${row?.started_at != null && html`<${Age} since=${row.started_at} />`}
    <${ActivityIcon} activity=${shownActivity(row)} />
    ${!selected && unread && html`<span class="unread" role="img" aria-label="Unread" />`}
    ${!selected && row?.ending && !isAtWork(row) && html`<${EndingIcon} ending=${row.ending} />`}
  `;
}

/**
 * The list of tabs, the list of root runs that have no tab, and a footer with the connection's state.
 * @param {object} props
 * @param {readonly TabState[]} props.tabs
 * @param {Map<string | null, RunSummary>} props.feedRows The status feed's rows, by run id.
 * @param {string} props.selectedId
 * @param {(id: string) => void} props.selectTab
 * @param {() => void} props.openTab
 * @param {(id: string) => void} props.closeTab
 * @param {boolean} props.live
 */
export function Sidebar({ tabs, feedRows, selectedId, selectTab, openTab, closeTab, live }) {
  const { showRun } = usePage();
  const boundIds = new Set(tabs.map((tab) => tab.run_id));
  const otherRuns = [...feedRows.values()]
    .filter((row) => !row.parent && !boundIds.has(row.id))
    .slice(0, MAX_OTHER_RUNS);
  /** @param {TabState} tab */
  const drawTab = ({ id, run_id, unread }) => {
    const row = feedRows.get(run_id);
    const name = row?.title ?? run_id ?? "New conversation";
    const selected = id === selectedId;
    return html`<li key=${id}>
      <button class="entry" aria-current=${selected ? "page" : null} onClick=${() => selectTab(id)}>
        <${Isolated} as=${EntryLabel} name=${name} row=${row} unread=${unread} selected=${selected} />
      </button>
      <${IconButton} icon="close" label="Close ${name}" onClick=${() => closeTab(id)} />
    </li>`;
  };
  /** @param {RunSummary} row */
  const drawRun = (row) =>
    html`<li key=${row.id}>
      <button class="entry" onClick=${() => showRun(row.id)}>
        <${Isolated} as=${EntryLabel} name=${row.title ?? row.id} row=${row} />
      </button>
    </li>`;
  return html`<nav id="sidebar" aria-label="Conversations">
    <header><img src="console/logo.svg" alt="" /><strong>runwire</strong></header>
    <button class="new" onClick=${openTab}><${Icon} name="plus" />New tab</button>
    <div class="lists">
      ${tabs.length > 0 && html`<h2 id="tabs">Tabs</h2><ul aria-labelledby="tabs">${tabs.map(drawTab)}</ul>`}
      ${
        otherRuns.length > 0 &&
        html`<h2 id="runs">Other runs</h2><ul aria-labelledby="runs">${otherRuns.map(drawRun)}</ul>`
      }
    </div>
    <footer>
      <span class="light ${live ? "live" : ""}" /><span class="gist">${live ? "Connected" : "Not connected"}</span>
      <${IconButton} icon="theme" label="Switch between light and dark" onClick=${switchTheme} />
    </footer>
  </nav>`;
}
