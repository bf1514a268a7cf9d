// Computes whether a run is at work. No event carries that: it follows from the run's turns, questions and children.

/** @import { Activity, RunState, TurnState } from "../protocol/types.js" */

const TERMINAL_STATES = ["completed", "failed", "stopped", "superseded"];

/**
 * Whether a turn has not ended. Any state that is not terminal counts, `spawning` too.
 * @param {TurnState} turn
 */
export function isLiveTurn(turn) {
  return !TERMINAL_STATES.includes(turn.state);
}

/**
 * Compute a run's `activity`. With an open question it is `waiting_for_user`, even if a turn is live.
 * @param {RunState} state
 * @returns {Activity}
 */
export function activityOf({ turns, questions }) {
  if (questions.length) return "waiting_for_user";
  return turns.some(isLiveTurn) ? "working" : "idle";
}

/**
 * Count the runs below this one, at any depth, that are not idle.
 * @param {RunState} state
 */
export function countLiveBelow({ children }) {
  return children.reduce((live, child) => live + Number(child.activity !== "idle") + child.live_below, 0);
}
