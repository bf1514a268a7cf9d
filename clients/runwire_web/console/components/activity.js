// Shows that a run is at work, and for how long it has been.

/** @import { Activity } from "../../client/index.js" */
import { formatDuration } from "../base/formatting.js";
import { useNowSeconds } from "../base/hooks.js";
import { activityLabel } from "../base/labels.js";
import { html } from "../base/preact.js";

/**
 * The activity to draw for a run. An idle run is drawn as working while any run below it is at work.
 * @param {{activity: Activity, live_below: number} | null} [run] A run's state or row. A missing one counts as idle.
 */
export function shownActivity(run) {
  if (!run) return "idle";
  return run.activity === "idle" && run.live_below ? "working" : run.activity;
}

/**
 * Whether a run, or any run below it, is working or waiting for a person.
 * @param {Parameters<typeof shownActivity>[0]} run
 */
export function isAtWork(run) {
  return shownActivity(run) !== "idle";
}

/**
 * A spinner for a run that works, a dot for one that waits for a person, and nothing for an idle one.
 * @param {{activity?: string}} props
 */
export function ActivityIcon({ activity = "idle" }) {
  if (activity === "idle") return null;
  const classes = activity === "waiting_for_user" ? "asking" : `spinner ${activity}`;
  return html`<span class=${classes} role="img" aria-label=${activityLabel(activity)} />`;
}

/**
 * The time that has passed since a moment, which counts up each second.
 * @param {{since?: number | null}} props `since` is in Unix seconds by the broker's clock.
 */
export function Age({ since }) {
  const now = useNowSeconds();
  return since != null && html`<span class="age">${formatDuration(now - since)}</span>`;
}
