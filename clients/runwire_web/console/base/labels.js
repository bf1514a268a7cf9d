// The console's words for the codes that states carry: activities, endings and the reasons for a failure.

/** @import { Message, TurnState } from "../../client/index.js" */

/** @type {Record<string, string>} */
const FAILURE_REASONS = {
  length: "The model reached its token limit before it wrote an answer.",
  no_slot: "No worker had a free slot.",
  no_worker: "No worker offers this agent.",
  restored: "The store was restored from a backup. What it had begun may have been done since.",
  silence: "It wrote nothing for too long.",
  too_large: "Its answer was too large.",
  worker_lost: "Its worker was lost.",
};

/** @type {Record<string, string>} */
const ACTIVITIES = { idle: "Idle", starting: "Starting up", waiting_for_user: "Waiting for you" };

/** The icon and the word for each state in which an exchange can end. */
export const ENDINGS = /** @type {const} */ ({
  completed: { icon: "check", label: "Completed" },
  failed: { icon: "warning", label: "Failed" },
  stopped: { icon: "stop", label: "Stopped" },
  superseded: { icon: "stop", label: "Superseded" },
});

/**
 * A sentence that says why a turn failed: the agent's own if it gave one, and else one for the turn's `reason`.
 * @param {TurnState} turn
 */
export function failureText(turn) {
  return turn.error ?? FAILURE_REASONS[turn.reason ?? ""] ?? "The worker's log has the cause.";
}

/**
 * The words for an activity. Any activity that has none of its own is called "Working".
 * @param {string} activity A run's `activity`, or `starting` for turns that wait for their resource.
 */
export function activityLabel(activity) {
  return ACTIVITIES[activity] ?? "Working";
}

/**
 * The name over an answer: its agent's, with the annotation `speaker` if the agent has several voices.
 * @param {Message} message
 */
export function speakerName({ agent, annotations }) {
  const name = agent ?? "assistant";
  return typeof annotations?.speaker === "string" ? `${name} (${annotations.speaker})` : name;
}
