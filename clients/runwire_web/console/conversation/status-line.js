// The line under the transcript, which says that the run is at work and for how long it has been.

/** @import { RunState, RunSummary, TurnState } from "../../client/index.js" */
import { isLiveTurn } from "../../client/replicas/activity.js";
import { activityLabel } from "../base/labels.js";
import { html } from "../base/preact.js";
import { ActivityIcon, Age, isAtWork } from "../components/activity.js";

/**
 * Choose the status line's spinner and words. A turn that waits for its resource is said to be starting up.
 * @param {RunState | RunSummary | undefined} run
 * @param {readonly TurnState[]} liveTurns
 * @returns {{activity: string, label: string}}
 */
function describeWork(run, liveTurns) {
  const startingAgents = liveTurns.filter((turn) => turn.awaits_resource).map((turn) => turn.agent);
  const onlyBelow = run?.activity === "idle" && run.live_below > 0;
  const activity = run?.activity === "waiting_for_user" ? run.activity : "working";
  if (onlyBelow) return { activity, label: "Sub-agents are working" };
  if (!startingAgents.length) return { activity, label: activityLabel(activity) };
  const names = startingAgents.join(", ");
  if (activity === "working" && startingAgents.length === liveTurns.length) {
    return { activity: "starting", label: `${activityLabel("starting")} ${names}` };
  }
  return { activity, label: `${activityLabel(activity)} · starting up ${names}` };
}

/**
 * When the oldest live turn began, in Unix seconds, or null if no turn is live.
 * @param {readonly TurnState[]} liveTurns
 */
function earliestStart(liveTurns) {
  return liveTurns.length ? Math.min(...liveTurns.map((turn) => turn.started_at)) : null;
}

/**
 * A spinner with words and an age, from the moment of a send until the run and all runs below it are idle.
 * @param {object} props
 * @param {RunState | null} [props.state]
 * @param {RunSummary} [props.row] The run's row in the status feed, which stands in until the snapshot arrives.
 * @param {boolean} props.sending Whether a message is on its way to the run.
 */
export function StatusLine({ state, row, sending }) {
  const run = state ?? row;
  if (!isAtWork(run) && !sending) return null;
  const liveTurns = state?.turns.filter(isLiveTurn) ?? [];
  const { activity, label } = describeWork(run, liveTurns);
  const since = state ? earliestStart(liveTurns) : row?.started_at;
  return html`<p class="status">
    <${ActivityIcon} activity=${activity} /><span aria-hidden="true">${label}</span><${Age} since=${since} />
  </p>`;
}
