// The workspace's tabs, and the other runs of the space.
/** @import { RunSummary, TabState } from "../client/index.js" */
import { useSession } from "./hooks.js";
import { html } from "./preact.js";
import { shownActivity } from "./status.js";
import { Activity, Age, Icon, IconButton, Item } from "./widgets.js";
import { ENDINGS } from "./words.js";

/** @param {{of: NonNullable<RunSummary["ending"]>}} props */
function Ending({ of: { state } }) {
  const { icon, label } = ENDINGS[state];
  return html`<span class="ending ${state}" role="img" aria-label=${label} title=${label}><${Icon} name=${icon} /></span>`;
}

/**
 * The selected tab has no marks, as its transcript says more.
 * @param {{name: string, row?: RunSummary, unread?: boolean, selected?: boolean}} props
 */
const Label = ({ name, row, unread, selected }) => html`
  <span class="name">${name}</span>
  ${row?.started_at != null && html`<${Age} since=${row.started_at} />`}
  <${Activity} activity=${shownActivity(row)} />
  ${!selected && unread && html`<span class="unread" role="img" aria-label="Unread" />`}
  ${!selected && row?.ending && shownActivity(row) === "idle" && html`<${Ending} of=${row.ending} />`}
`;

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("runwire.theme", (root.dataset.theme = dark ? "light" : "dark"));
}

/**
 * @param {object} props
 * @param {readonly TabState[]} props.tabs
 * @param {Map<string | null, RunSummary>} props.rows
 * @param {string} props.selected
 * @param {(id: string) => void} props.select
 * @param {() => void} props.open
 * @param {(id: string) => void} props.close
 * @param {boolean} props.live
 */
export function Sidebar({ tabs, rows, selected, select, open, close, live }) {
  const { show } = useSession();
  const bound = new Set(tabs.map((tab) => tab.run_id));
  const others = [...rows.values()].filter((row) => !row.parent && !bound.has(row.id)).slice(0, 200);
  /** @param {TabState} tab */
  const tabRow = ({ id, run_id, unread }) => {
    const row = rows.get(run_id);
    const name = row?.title ?? run_id ?? "New conversation";
    return html`<li key=${id}>
      <button class="entry" aria-current=${id === selected ? "page" : null} onClick=${() => select(id)}>
        <${Item} as=${Label} name=${name} row=${row} unread=${unread} selected=${id === selected} />
      </button>
      <${IconButton} icon="close" label="Close ${name}" onClick=${() => close(id)} />
    </li>`;
  };
  /** @param {RunSummary} row */
  const runRow = (row) =>
    html`<li key=${row.id}>
      <button class="entry" onClick=${() => show(row.id)}>
        <${Item} as=${Label} name=${row.title ?? row.id} row=${row} />
      </button>
    </li>`;
  return html`<nav id="sidebar" aria-label="Conversations">
    <header><img src="console/logo.svg" alt="" /><strong>runwire</strong></header>
    <button class="new" onClick=${open}><${Icon} name="plus" />New tab</button>
    <div class="lists">
      ${tabs.length > 0 && html`<h2 id="tabs">Tabs</h2><ul aria-labelledby="tabs">${tabs.map(tabRow)}</ul>`}
      ${others.length > 0 && html`<h2 id="runs">Other runs</h2><ul aria-labelledby="runs">${others.map(runRow)}</ul>`}
    </div>
    <footer>
      <span class="light ${live ? "live" : ""}" /><span class="gist">${live ? "Connected" : "Not connected"}</span>
      <${IconButton} icon="theme" label="Switch between light and dark" onClick=${switchTheme} />
    </footer>
  </nav>`;
}
