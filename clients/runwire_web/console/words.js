// Events carry codes and numbers. This is how the console words them.
/** @import { TurnState } from "../client/index.js" */

/** @type {Record<string, string>} */
const FAILURES = {
  no_slot: "No worker had a free slot.",
  no_worker: "No worker offers this agent.",
  restored: "The store was restored from a backup. What it had begun may have been done since.",
  silence: "It wrote nothing for too long.",
  too_large: "Its answer was too large.",
  worker_lost: "Its worker was lost.",
};

export const ENDINGS = /** @type {const} */ ({
  completed: { icon: "check", label: "Completed" },
  failed: { icon: "warning", label: "Failed" },
  stopped: { icon: "stop", label: "Stopped" },
  superseded: { icon: "stop", label: "Superseded" },
});

/** @param {TurnState} turn */
export const failure = (turn) => turn.error ?? FAILURES[turn.reason ?? ""] ?? "The worker's log has the cause.";

/** @param {string} code */
export const activityName = (code) =>
  ({ idle: "Idle", starting: "Starting up", waiting_for_user: "Waiting for you" })[code] ?? "Working";

const NUMBERS = new Intl.NumberFormat("en");

/** @param {number} value */
export const number = (value) => NUMBERS.format(value);

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const minutes = Math.floor(whole / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${whole % 60}s` : `${whole}s`;
}

/** @param {unknown} value @param {number} [indent] */
export const asText = (value, indent) => (typeof value === "string" ? value : JSON.stringify(value, null, indent));

/** Spell out what would reorder or hide a part of what is approved. @param {unknown} value */
export const literal = (value) =>
  asText(value, 2).replace(/\p{Cf}/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

/** The start of a text, on one line. @param {string} text @param {number} chars */
export function gist(text, chars) {
  const points = [
    ...text
      .trim()
      .slice(0, 4 * chars)
      .replace(/\s+/g, " "),
  ];
  return points.slice(0, chars).join("") + (points.length > chars ? "…" : "");
}
