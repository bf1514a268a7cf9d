// Takes one of a screen's calls from its claim to its result.
//
// The broker grants one claim for each call, and only a granted claim starts the tool. So the tool runs at most once,
// however many views, pages and devices have it. The rest of this module sees to it that a call which this screen may
// have claimed always gets a result, since nobody else can give one.

/** @import { CallState } from "../protocol/types.js" */
/** @import { Session } from "../sync/session.js" */
import { RunwireError } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";
import { sleep, unlessAborted } from "../transport/abortable.js";
import { toFilePart } from "../transport/attachments.js";
import { encodeJson } from "../transport/http-requests.js";
import { backoffMs, isTransient } from "../transport/retries.js";
import { LEFT, leftClaimants, noteLeftCall } from "./leaving.js";

/**
 * A tool that a screen runs.
 * @typedef {object} Tool
 * @property {string} [description] What the model is told about the tool.
 * @property {object} [parameters] The JSON Schema of its arguments. By default it takes none.
 * @property {(input: any, call: {id: string, signal: AbortSignal}) => unknown} execute Gives the result, as JSON or
 *   as a `Blob`, or throws. `signal` aborts when no result is wanted any more.
 */

/** @typedef {{output: unknown, is_error: boolean, files?: object[]}} Result */

const MAX_ERROR_CHARS = 2000;
/** A browser sends at most 64 KiB for a page that is going, in all its requests together. */
const MAX_SMALL_BODY_CHARS = 4000;

/** One call of a run, as one view handles it. */
export class ScreenCall {
  #session;
  #runId;
  #call;
  #path;
  #isLive;
  #claimant = newId();
  #controller = new AbortController();
  #hasEnded = false;
  /**
   * The result that the call gets if the screen goes now.
   * @type {Result}
   */
  #result = LEFT;

  /**
   * @param {Session} session
   * @param {string} runId
   * @param {CallState} call
   * @param {() => boolean} isLive Whether the view can reach the gateway.
   */
  constructor(session, runId, call, isLive) {
    this.#session = session;
    this.#runId = runId;
    this.#call = call;
    this.#path = `runs/${runId}/calls/${call.id}`;
    this.#isLive = isLive;
  }

  /**
   * Claim the call and, if this screen wins it, run the tool and give the result. If the page before a reload
   * had won it, give it an error result. This never rejects.
   * @param {Tool["execute"]} execute
   */
  async run(execute) {
    if (!this.#call.claimed) await this.#claimAndRun(execute);
    for (const claimant of leftClaimants(this.#path)) {
      if (this.#controller.signal.aborted) return;
      this.#claimant = claimant;
      this.#result = LEFT;
      await this.#giveResult().catch(() => {});
    }
  }

  /** Stop work on the call, because it has ended. */
  end() {
    this.#hasEnded = true;
    this.#controller.abort();
  }

  /** Stop work on the call, because the view no longer shows it. A claimed call still gets a result. */
  abandon() {
    this.#controller.abort();
  }

  /** @param {Tool["execute"]} execute */
  async #claimAndRun(execute) {
    globalThis.addEventListener?.("pagehide", this.#leave);
    try {
      const { claimed } = await this.#post("claim", {});
      if (!claimed) return;
      this.#result = await this.#resultOf(execute);
      if (!this.#hasEnded) await this.#giveResult();
    } catch (error) {
      // After any other failure, the call may be this screen's and still open.
      if (!hasCode(error, "forbidden", "already_answered")) this.#leave();
    } finally {
      globalThis.removeEventListener?.("pagehide", this.#leave);
    }
  }

  /**
   * Run the tool until it has a result or the work is stopped.
   * @param {Tool["execute"]} execute
   * @returns {Promise<Result>}
   */
  async #resultOf(execute) {
    const { signal } = this.#controller;
    try {
      const input = await this.#wholeArguments();
      signal.throwIfAborted();
      const output = await unlessAborted(execute(input, { id: this.#call.id, signal }), signal);
      if (output instanceof Blob) return { output: "", is_error: false, files: [await toFilePart(output)] };
      return { output: output ?? null, is_error: false };
    } catch (error) {
      return signal.aborted ? LEFT : errorResult(error);
    }
  }

  /** A copy of the call's arguments that the tool may change. They are fetched if the view lacks them. */
  async #wholeArguments() {
    if (this.#call.arguments != null) return structuredClone(this.#call.arguments);
    const { parts } = await this.#session.requests.query(`runs/${this.#runId}/messages/${this.#call.id}`);
    return parts[0].arguments;
  }

  /**
   * Give the result. If the gateway cannot take it, give an error result that says why.
   * If a `before_send` hook refuses those words too, give one that has none.
   */
  async #giveResult() {
    /** @param {unknown} error @param {Result} result */
    const instead = (error, result) => {
      if (!hasCode(error, "invalid", "too_large", "limit_reached", "forbidden", "internal", "unreachable")) throw error;
      this.#result = result;
      return this.#post("result", result);
    };
    await this.#post("result", this.#result)
      .catch((error) => instead(error, errorResult(`The tool's result could not be sent. ${messageOf(error)}`)))
      .catch((error) => instead(error, { output: null, is_error: true }));
  }

  /**
   * Send a command of the call, again after each failure that may pass, until the work is stopped.
   * All tries have one `Idempotency-Key`, so a claim whose reply was lost is still this screen's.
   * @param {"claim" | "result"} action
   * @param {object} fields
   */
  async #post(action, fields) {
    const { requests, tokens } = this.#session;
    const body = { claimant: this.#claimant, ...fields };
    const idempotencyKey = newId();
    for (let failures = 0; ; failures++) {
      const wasLive = this.#isLive();
      try {
        // The call has a line of its own, so that it does not wait behind the run's other commands.
        return await requests.command(this.#path, "POST", `${this.#path}/${action}`, body, { idempotencyKey });
      } catch (error) {
        const awaitsToken = tokens.renewable && hasCode(error, "unauthorized");
        if (!isTransient(error) && !hasCode(error, "store_unavailable") && !awaitsToken) throw error;
        // A proxy may hang up on a large body without a reply, and a slow link may never carry one in time.
        if (hasCode(error, "unreachable") && wasLive && this.#isLive() && !isSmallJson(body)) throw error;
        await sleep(backoffMs(failures), this.#controller.signal);
      }
    }
  }

  /** Stop work, and give the call a result with a request that outlives the page and the client. */
  #leave = () => {
    if (this.#hasEnded) return;
    const result = isSmallJson(this.#result) ? this.#result : LEFT;
    noteLeftCall(this.#path, this.#claimant);
    this.#session.requests.postLast(`${this.#path}/result`, { claimant: this.#claimant, ...result });
    this.abandon();
  };
}

/**
 * @param {unknown} error
 * @param {string[]} codes
 */
function hasCode(error, ...codes) {
  return error instanceof RunwireError && codes.includes(error.code);
}

/**
 * The result that tells the model of an error. It has the error's message, and not its stack.
 * @param {unknown} error
 * @returns {Result}
 */
function errorResult(error) {
  return { output: messageOf(error).slice(0, MAX_ERROR_CHARS), is_error: true };
}

/** @param {any} error Whatever was thrown. */
function messageOf(error) {
  const message = error?.message ?? error;
  return (typeof message === "string" && message) || "The tool failed.";
}

/** @param {object} body */
function isSmallJson(body) {
  try {
    return encodeJson(body).length <= MAX_SMALL_BODY_CHARS;
  } catch {
    return false;
  }
}
