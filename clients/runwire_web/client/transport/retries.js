// Decides which failures are tried again, and after how long.

import { RunwireError } from "../protocol/errors.js";

/** The statuses with which a proxy says that it cannot reach the gateway. The rewrites of Next.js answer 500. */
export const BAD_GATEWAY_STATUSES = [500, 502, 503, 504];
const TRANSIENT_CODES = ["unreachable", "overloaded"];
const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 4000;

/**
 * Whether an error may pass by itself, so that the same request could succeed in a moment.
 * @param {unknown} error
 */
export function isTransient(error) {
  return error instanceof RunwireError && TRANSIENT_CODES.includes(error.code);
}

/**
 * How long to wait before the next try. The time doubles with each earlier failure, up to a limit.
 * It is partly random, so that clients do not all come back at once.
 * @param {number} failures
 */
export function backoffMs(failures) {
  const longestMs = Math.min(FIRST_BACKOFF_MS * 2 ** failures, MAX_BACKOFF_MS);
  return longestMs * (0.5 + Math.random() / 2);
}
