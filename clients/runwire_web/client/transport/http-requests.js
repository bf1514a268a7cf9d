// Sends queries and commands to the gateway over HTTP, and tries them again until they are answered or time out.
//
// Commands to one topic go out one at a time, so they take effect in the order of the calls. Each command has an
// `Idempotency-Key` that stays the same on every try, so it takes effect once even if a reply is lost.
//
// A *long* command, such as a fork, is answered when its work is done, however long that takes. So its timeout
// counts only the waits between failed tries, and the timeouts of the commands behind it start when it has ended.

/** @import { TokenCache } from "./token-cache.js" */
import { badArgumentError, RunwireError } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";
import { sleep, unlessAborted } from "./abortable.js";
import { Countdown } from "./countdown.js";
import { backoffMs, BAD_GATEWAY_STATUSES, isTransient } from "./retries.js";

/**
 * A function that replaces values while a reply is parsed, as the second argument of `JSON.parse` does.
 * @typedef {(key: string, value: any, context?: {source?: string}) => any} Reviver
 */

/**
 * The options of `fetch`, the reviver with which to parse the reply, and whether the request is a long command.
 * @typedef {RequestInit & {reviver?: Reviver, long?: boolean}} RequestOptions
 */

/**
 * What all the tries of one request share.
 * @typedef {object} PendingRequest
 * @property {AbortSignal} signal Aborts when the request's time is up, or the client is closed.
 * @property {Countdown} countdown
 * @property {RunwireError} [lastFailure] Why the last try failed. A timeout rejects with this error.
 */

/** A long poll is started again this often, in case its connection has gone dead. */
const LONG_POLL_MS = 30_000;
/** How many connections a browser keeps open to one HTTP/1.1 host. */
const BROWSER_CONNECTIONS = 6;
/** How long a connection may take to answer a health check before it counts as dead. */
const PROBE_TIMEOUT_MS = 1000;
/** The wait between a request's tries stops doubling after this many failures. */
const MAX_BACKOFF_DOUBLINGS = 3;
const NO_CONTENT = 204;
const CONTENT_TOO_LARGE = 413;

/** Makes all the HTTP requests of one client. */
export class HttpRequests {
  #baseUrl;
  #tokens;
  #timeoutMs;
  /**
   * For each topic with commands under way, promises that resolve when all of them, and all long ones, have ended.
   * @type {Map<string, {all: Promise<unknown>, long?: Promise<unknown>}>}
   */
  #commandsEnded = new Map();
  /**
   * The abort controller of each request that is under way.
   * @type {Set<AbortController>}
   */
  #controllers = new Set();
  /** @type {RunwireError | undefined} */
  #closedBy;

  /**
   * @param {URL} baseUrl The URL of the gateway's `/v1/`, to which all paths are relative.
   * @param {TokenCache} tokens
   * @param {number} timeoutMs How long a request may take, with all its tries.
   */
  constructor(baseUrl, tokens, timeoutMs) {
    this.#baseUrl = baseUrl;
    this.#tokens = tokens;
    this.#timeoutMs = timeoutMs;
  }

  /**
   * GET a path, and give the parsed reply. Parameters that are null or undefined are left out, and objects go as JSON.
   * @param {string} path
   * @param {Record<string, unknown>} [parameters]
   * @param {Reviver} [reviver]
   */
  query(path, parameters = {}, reviver) {
    const given = Object.entries(parameters)
      .filter(([, value]) => value != null)
      .map(([name, value]) => [name, typeof value === "object" ? encodeFilter(name, value) : `${value}`]);
    const target = given.length ? `${path}?${new URLSearchParams(given)}` : path;
    return this.#withTimeout(this.#timeoutMs, (pending) => this.#fetchWithRetries(pending, target, { reviver }));
  }

  /**
   * GET a path that the gateway answers only when something has happened, and wait for that with no timeout.
   * @param {string} path
   */
  async longPoll(path) {
    for (;;) {
      try {
        return await this.#withTimeout(LONG_POLL_MS, (pending) => this.#fetchWithRetries(pending, path, {}));
      } catch (error) {
        if (!isTransient(error)) throw error;
      }
    }
  }

  /**
   * Send a command once the earlier commands to its topic have ended, and give the parsed reply.
   * @param {string} topic
   * @param {string} method
   * @param {string} path
   * @param {object | Promise<object>} [body] A promise keeps the command's place in line while files are read.
   * @param {{long?: boolean, idempotencyKey?: string}} [options] An earlier command's key makes this a repeat of it.
   */
  command(topic, method, path, body, { long, idempotencyKey = newId() } = {}) {
    const earlier = this.#commandsEnded.get(topic);
    const reply = this.#withTimeout(this.#timeoutMs, async (pending) => {
      const ready = Promise.all([Promise.resolve(body).then(encodeJson), earlier?.all]);
      const slow = long ? ready : earlier?.long && Promise.race([ready, earlier.long]);
      if (slow) await pending.countdown.pausedFor(unlessAborted(slow, pending.signal));
      const [json] = await unlessAborted(ready, pending.signal);
      const headers = { "Idempotency-Key": idempotencyKey, ...(json && { "Content-Type": "application/json" }) };
      return this.#fetchWithRetries(pending, path, { method, headers, body: json, long });
    });
    const all = Promise.allSettled([earlier?.all, reply]).then(() => {
      if (this.#commandsEnded.get(topic)?.all === all) this.#commandsEnded.delete(topic);
    });
    this.#commandsEnded.set(topic, { all, long: long ? all : earlier?.long });
    return reply;
  }

  /**
   * POST a small body once, with a request that goes on after the page or the client is closed. This never rejects.
   * @param {string} path
   * @param {object} body
   */
  async postLast(path, body) {
    try {
      const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: encodeJson(body) };
      const signal = AbortSignal.timeout(this.#timeoutMs);
      await this.#fetchOnce(path, { ...withToken(options, await this.#tokens.get()), keepalive: true, signal });
    } catch {
      // Nobody is left to tell.
    }
  }

  /**
   * Make the browser drop its dead connections to the gateway, by sending a short health check down each one.
   * A browser drops a connection only when a request on it is aborted, and would else use it for the next call.
   */
  dropDeadConnections() {
    for (let i = 0; i < BROWSER_CONNECTIONS; i++) {
      const probe = this.#withTimeout(PROBE_TIMEOUT_MS, ({ signal }) => this.#fetchOnce("../healthz", { signal }));
      probe.catch(() => {});
    }
  }

  /**
   * Reject the requests that are under way, and all later ones.
   * @param {RunwireError} error
   */
  close(error) {
    this.#closedBy = error;
    for (const controller of this.#controllers) controller.abort(error);
  }

  /**
   * Run `work` with a signal that aborts after `timeoutMs`, or when the client is closed.
   * @param {number} timeoutMs
   * @param {(pending: PendingRequest) => Promise<any>} work
   */
  async #withTimeout(timeoutMs, work) {
    const controller = new AbortController();
    const countdown = new Countdown(timeoutMs, () => {
      controller.abort(pending.lastFailure ?? this.#unreachableError(`nothing came in ${timeoutMs} ms`));
    });
    /** @type {PendingRequest} */
    const pending = { signal: controller.signal, countdown };
    if (this.#closedBy) controller.abort(this.#closedBy);
    this.#controllers.add(controller);
    try {
      return await work(pending);
    } finally {
      countdown.stop();
      this.#controllers.delete(controller);
    }
  }

  /**
   * Send a request with the current token, and again after each transient failure until it is aborted.
   * If the token is refused, it is renewed once.
   * @param {PendingRequest} pending
   * @param {string} path
   * @param {RequestOptions} options
   */
  async #fetchWithRetries(pending, path, options) {
    const { signal } = pending;
    let mayRenew = this.#tokens.renewable;
    for (let failures = 0; ; failures++) {
      signal.throwIfAborted();
      const token = this.#tokens.get();
      const bearer = await unlessAborted(token, signal);
      try {
        const reply = this.#fetchOnce(path, { ...withToken(options, bearer), signal });
        return await (options.long ? pending.countdown.pausedFor(reply) : reply);
      } catch (caught) {
        signal.throwIfAborted();
        const error = /** @type {RunwireError} */ (caught);
        if (error.code === "unauthorized" && mayRenew) {
          this.#tokens.discard(token);
          mayRenew = false;
        } else if (isTransient(error)) {
          pending.lastFailure = error;
          await sleep(backoffMs(Math.min(failures, MAX_BACKOFF_DOUBLINGS)), signal);
        } else {
          throw error;
        }
      }
    }
  }

  /**
   * Send a request once, and give the parsed reply. Every failure is thrown as a `RunwireError`.
   * @param {string} path
   * @param {RequestOptions} options
   */
  async #fetchOnce(path, options) {
    let response;
    let text;
    try {
      // Without `no-store`, a browser holds back a GET while an equal one is waiting.
      response = await fetch(new URL(path, this.#baseUrl), { ...options, cache: "no-store" });
      text = await response.text();
    } catch (cause) {
      const advice = "check that it runs and, from another origin, its `allowed_origins`";
      throw this.#unreachableError(advice, { cause });
    }
    if (response.status === NO_CONTENT) return undefined;
    const reply = parseReply(text, options.reviver);
    if (response.ok && reply !== undefined) return reply;
    throw this.#replyError(response.status, reply);
  }

  /**
   * The error for a reply that is no success. It may come from the gateway, from a proxy, or from another server.
   * @param {number} status
   * @param {any} reply The parsed body, or undefined if it is not JSON.
   */
  #replyError(status, reply) {
    if (reply?.error?.code) {
      return new RunwireError(reply.error.code, reply.error.message, { ...reply.error, status });
    }
    if (BAD_GATEWAY_STATUSES.includes(status)) {
      return this.#unreachableError(`a proxy answered ${status}`, { status });
    }
    if (status === CONTENT_TOO_LARGE) {
      return new RunwireError("too_large", "A proxy refused the request as too large.", { status });
    }
    const message = `${this.#baseUrl} answered ${status}, and not as a gateway. Check \`url\`.`;
    return new RunwireError("invalid", message, { status });
  }

  /**
   * @param {string} explanation
   * @param {{cause?: unknown, status?: number}} [details]
   */
  #unreachableError(explanation, details) {
    const message = `Cannot reach the gateway at ${this.#baseUrl}: ${explanation}.`;
    return new RunwireError("unreachable", message, details);
  }
}

/**
 * Add the caller's token to a request. Without one, cookies say who calls, also to a gateway on another origin.
 * @param {RequestOptions} options
 * @param {string | undefined} bearer
 * @returns {RequestOptions}
 */
function withToken(options, bearer) {
  if (!bearer) return { ...options, credentials: "include" };
  return { ...options, headers: { ...options.headers, Authorization: `Bearer ${bearer}` } };
}

/**
 * Encode a query's parameter that is an object. JSON would drop a key whose value is undefined, and so match more.
 * @param {string} name
 * @param {any} filter
 */
function encodeFilter(name, filter) {
  const key = Object.keys(filter).find((each) => filter[each] === undefined);
  if (key !== undefined) throw badArgumentError(name, `The value of ${JSON.stringify(key)} is undefined.`);
  return encodeJson(filter);
}

/**
 * Encode a command's body or a query's parameter as JSON.
 * @param {any} fields
 */
export function encodeJson(fields) {
  try {
    return fields && JSON.stringify(fields, jsonValue);
  } catch (cause) {
    throw new RunwireError("invalid", `An argument is not JSON: ${cause}`, { cause });
  }
}

/**
 * Refuse a value that JSON would silently turn into null or `{}`, and replace each lone surrogate by U+FFFD.
 * Half an emoji, as `slice` can leave, is not Unicode, and the gateway would refuse the whole text for it.
 * @this {any}
 * @param {string} key
 * @param {unknown} value
 */
function jsonValue(key, value) {
  const given = this[key]; // `value` has been through `toJSON`
  const isNoNumber = (typeof given === "number" || given instanceof Date) && !Number.isFinite(+given);
  const isOpaque = value instanceof Map || value instanceof Set || value instanceof Blob;
  if (isNoNumber || isOpaque) throw new TypeError(`it has ${given}.`);
  return typeof value === "string" ? mend(value) : value;
}

/**
 * Parse a reply's body, or give undefined if it is not JSON.
 * @param {string} text
 * @param {Reviver} [reviver]
 */
function parseReply(text, reviver) {
  try {
    return JSON.parse(text, reviver);
  } catch {
    return undefined;
  }
}

/**
 * Replace each lone half of a surrogate pair. Some browsers that are still in use lack `toWellFormed`.
 * @param {string} text
 */
function mend(text) {
  return text.replace(/\p{Surrogate}/gu, "\ufffd");
}
