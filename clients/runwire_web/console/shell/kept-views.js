// Keeps views open on the runs of tabs that are not selected.
//
// All views of one run share its state. So when such a tab is selected, the first frame has the whole conversation,
// also while the page is cut off.

/** @import { Client, RunState, RunSummary, TabState, View } from "../../client/index.js" */
import { useLayoutEffect, useMemo, useRef, useState } from "../base/preact.js";
import { isAtWork } from "../components/activity.js";

/**
 * The most runs that are kept in view.
 * Each costs a snapshot, its memory, and one of the `max_watches` that all the pages of a space share.
 */
const MAX_KEPT_VIEWS = 32;

/**
 * Keep views open on the tabs' runs. If there are too many, the shown run comes first, then the runs that are at work,
 * and then those that were shown most recently. Once the gateway has refused a watch, only the shown run is kept.
 * @param {Client} client
 * @param {readonly TabState[]} tabs
 * @param {Map<string, RunSummary>} feedRows The status feed's rows, by run id.
 * @param {string | null | undefined} shownRunId
 */
export function useKeptViews(client, tabs, feedRows, shownRunId) {
  const [limit, setLimit] = useState(MAX_KEPT_VIEWS);
  // A new limit opens the shown run's view anew, which asks again for a watch that was refused.
  const views = useMemo(() => /** @type {Map<string, View<RunState>>} */ (new Map()), [client, limit]);
  const lastShownFirst = useRef(/** @type {string[]} */ ([]));
  useLayoutEffect(() => () => views.forEach((view) => view.close()), [views]);
  useLayoutEffect(() => {
    const boundIds = new Set(tabs.flatMap((tab) => tab.run_id ?? []));
    const orderedIds = new Set([shownRunId ?? "", ...lastShownFirst.current, ...boundIds]);
    const runIds = [...orderedIds].filter((id) => boundIds.has(id));
    lastShownFirst.current = runIds;
    const urgentIds = runIds.filter((id) => id === shownRunId || isAtWork(feedRows.get(id)));
    const keptIds = [...new Set([...urgentIds, ...runIds])].slice(0, limit);
    for (const [id, view] of views) {
      if (keptIds.includes(id)) continue;
      view.close();
      views.delete(id);
    }
    for (const id of keptIds) {
      if (views.has(id)) continue;
      const view = client.run(id).watch();
      view.subscribe(() => {
        if (view.error?.code === "limit_reached") setLimit(1);
      });
      views.set(id, view);
    }
  }, [views, tabs, feedRows, shownRunId]);
}
