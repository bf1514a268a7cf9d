// The entry point `runwire/server`: tells an agent's server for whom a worker calls it. It needs `jose`.

import { errors, jwtVerify } from "jose";
import { badArgumentError } from "./protocol/errors.js";

const HEADER = "runwire-caller";
const SHORTEST_SECRET = 32;

/**
 * @typedef {object} Caller
 * @property {string} space
 * @property {string} run The run's id, which another space may use too.
 * @property {string} runKey Differs for every run of every space. An AI SDK route gets it as the chat's `id`.
 * @property {string | null} author Who caused the turn, if that is known.
 * @property {any} claims What was verified about them, or null.
 */

/**
 * Verify the caller token of a worker's request. Returns null if it has none, or one that is not valid here.
 * @param {{headers: Headers | Record<string, string | string[] | undefined>}} request Fetch's or Node's.
 * @param {{secret: string | undefined, audience: string}} options The worker's `CALLER_TOKEN_SECRET` and
 *   `--caller-audience`.
 * @returns {Promise<Caller | null>}
 */
export async function verifyCaller({ headers }, { secret, audience }) {
  if (typeof secret !== "string" || secret.trim().length < SHORTEST_SECRET) {
    throw badArgumentError("secret", "Give the worker's CALLER_TOKEN_SECRET, of 32 characters or more.");
  }
  if (!audience) throw badArgumentError("audience", "Give the worker's --caller-audience.");
  const token = typeof headers.get === "function" ? headers.get(HEADER) : Object(headers)[HEADER];
  const key = new TextEncoder().encode(secret.trim());
  try {
    const checks = { algorithms: ["HS256"], audience, requiredClaims: ["exp", "runwire"] };
    const { payload } = await jwtVerify(token ?? "", key, checks);
    const { space, run, run_key: runKey, author, claims } = Object(payload.runwire);
    return runKey ? { space, run, runKey, author, claims } : null;
  } catch (error) {
    if (error instanceof errors.JOSEError) return null;
    throw error;
  }
}
