// Whether a run is at work, and on what.
/** @import { Activity as ActivityCode, RunState, RunSummary } from "../client/index.js" */
import { html } from "./preact.js";
import { Activity, Age } from "./widgets.js";
import { activityName } from "./words.js";

const TERMINAL = ["completed", "failed", "stopped", "superseded"];

/**
 * The activity to draw: a run is working while any run below it is.
 * @param {{activity: ActivityCode, live_below: number} | null} [run]
 */
export const shownActivity = (run) => (run?.activity === "idle" && run.live_below ? "working" : (run?.activity ?? "idle"));

/**
 * The line under the transcript. The status feed's row stands in until the snapshot arrives.
 * @param {{state?: RunState | null, row?: RunSummary, sending: boolean}} props
 */
export function Status({ state, row, sending }) {
  const run = state ?? row;
  if (shownActivity(run) === "idle" && !sending) return null;
  const turns = state?.turns.filter((turn) => !TERMINAL.includes(turn.state)) ?? [];
  const starting = turns.filter((turn) => turn.awaits_resource).map((turn) => turn.agent);
  const since = turns.length ? Math.min(...turns.map((turn) => turn.started_at)) : state ? null : row?.started_at;
  const asking = run?.activity === "waiting_for_user";
  const onlyStarting = starting.length > 0 && starting.length === turns.length;
  const activity = asking ? run.activity : onlyStarting ? "starting" : "working";
  let words = activityName(activity);
  if (run?.activity === "idle" && run.live_below) words = "Sub-agents are working";
  else if (activity === "starting") words += ` ${starting.join(", ")}`;
  else if (starting.length) words += ` · starting up ${starting.join(", ")}`;
  return html`<p class="status">
    <${Activity} activity=${activity} /><span aria-hidden="true">${words}</span><${Age} since=${since} />
  </p>`;
}
