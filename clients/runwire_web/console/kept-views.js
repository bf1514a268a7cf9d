// Keeps following the runs of the tabs that are not shown. Views of one run share its state,
// so a tab's first frame is whole, also while the page is cut off.
/** @import { Client, RunState, RunSummary, TabState, View } from "../client/index.js" */
import { useLayoutEffect, useMemo, useRef, useState } from "./preact.js";
import { shownActivity } from "./status.js";

/** Each costs a snapshot, its memory, and one of the `max_watches` that all the pages of a space share. */
const MOST_KEPT = 32;

/**
 * Keeps the shown run, then those at work, then those that were shown last.
 * Once the gateway has refused a watch, it keeps only the shown one.
 * @param {Client} client
 * @param {readonly TabState[]} tabs
 * @param {Map<string, RunSummary>} rows
 * @param {string | null | undefined} shown
 */
export function useKeptViews(client, tabs, rows, shown) {
  const [most, setMost] = useState(MOST_KEPT);
  // A new limit opens the shown run's view anew, which asks again for a watch that was refused.
  const views = useMemo(() => /** @type {Map<string, View<RunState>>} */ (new Map()), [client, most]);
  const lastShownFirst = useRef(/** @type {string[]} */ ([]));
  useLayoutEffect(() => () => views.forEach((view) => view.close()), [views]);
  useLayoutEffect(() => {
    const bound = new Set(tabs.flatMap((tab) => tab.run_id ?? []));
    const runs = [...new Set([shown ?? "", ...lastShownFirst.current, ...bound])].filter((id) => bound.has(id));
    lastShownFirst.current = runs;
    const urgent = runs.filter((id) => id === shown || shownActivity(rows.get(id)) !== "idle");
    const wanted = [...new Set([...urgent, ...runs])].slice(0, most);
    for (const [id, view] of views) {
      if (wanted.includes(id)) continue;
      view.close();
      views.delete(id);
    }
    for (const id of wanted.filter((id) => !views.has(id))) {
      const view = client.run(id).watch();
      view.subscribe(() => view.error?.code === "limit_reached" && setMost(1));
      views.set(id, view);
    }
  }, [views, tabs, rows, shown]);
}
