// Calls to the gateway over HTTP: in order, and again until they are answered.

/** @import { Tokens } from "./tokens.js" */
import { closed, RunwireError } from "./errors.js";
import { newId } from "./ids.js";
import { backoffMs, pause, unlessAborted } from "./waiting.js";

/** @typedef {(key: string, value: any, context?: {source?: string}) => any} Reviver */

const PASSING = ["unreachable", "overloaded"];
/** A long wait starts again this often, in case its connection has gone dead. */
const POLL_MS = 30_000;
const BROWSER_CONNECTIONS = 6;
const PROBE_MS = 1000;

export class Requests {
  #base;
  #tokens;
  #timeoutMs;
  /** @type {Map<string, Promise<unknown>>} The last command to each topic. */
  #lanes = new Map();
  /** @type {Set<AbortController>} */
  #open = new Set();
  #closed = false;

  /**
   * @param {URL} base
   * @param {Tokens} tokens
   * @param {number} timeoutMs
   */
  constructor(base, tokens, timeoutMs) {
    this.#base = base;
    this.#tokens = tokens;
    this.#timeoutMs = timeoutMs;
  }

  /**
   * @param {string} path
   * @param {Record<string, string | number | null | undefined>} [parameters]
   * @param {Reviver} [reviver]
   */
  query(path, parameters = {}, reviver) {
    const given = Object.entries(parameters).flatMap(([name, value]) =>
      value == null ? [] : [[name, `${value}`]],
    );
    const target = given.length ? `${path}?${new URLSearchParams(given)}` : path;
    return this.#within(this.#timeoutMs, (call) => this.#retry(call, target, { reviver }));
  }

  /**
   * A query with no timeout.
   * @param {string} path
   */
  async wait(path) {
    for (;;) {
      try {
        return await this.#within(POLL_MS, (call) => this.#retry(call, path, {}));
      } catch (error) {
        if (!passing(error)) throw error;
      }
    }
  }

  /**
   * Send a command once the earlier ones to its topic have ended.
   * @param {string} topic
   * @param {string} method
   * @param {string} path
   * @param {object | Promise<object>} [body]
   */
  command(topic, method, path, body) {
    const earlier = this.#lanes.get(topic);
    const reply = this.#within(this.#timeoutMs, async (call) => {
      const [json] = await unlessAborted(Promise.all([encode(body), earlier]), call.signal);
      const headers = { "Idempotency-Key": newId(), ...(json && { "Content-Type": "application/json" }) };
      return this.#retry(call, path, { method, headers, body: json });
    });
    const lane = Promise.allSettled([earlier, reply]).then(() => {
      if (this.#lanes.get(topic) === lane) this.#lanes.delete(topic);
    });
    this.#lanes.set(topic, lane);
    return reply;
  }

  /** A browser would send the next call down a dead connection. It drops one only when a request on it is aborted. */
  shedDeadConnections() {
    for (let i = 0; i < BROWSER_CONNECTIONS; i++) {
      this.#within(PROBE_MS, ({ signal }) => this.#fetch("../healthz", { signal })).catch(() => {});
    }
  }

  close() {
    this.#closed = true;
    for (const controller of this.#open) controller.abort(closed("client"));
  }

  /**
   * @param {number} ms
   * @param {(call: {signal: AbortSignal, failure?: RunwireError}) => Promise<any>} work
   */
  async #within(ms, work) {
    const controller = new AbortController();
    /** @type {Parameters<typeof work>[0]} */
    const call = { signal: controller.signal };
    const timer = setTimeout(
      () => controller.abort(call.failure ?? this.#unreachable(`nothing came in ${ms} ms`)),
      ms,
    );
    if (this.#closed) controller.abort(closed("client"));
    this.#open.add(controller);
    try {
      return await work(call);
    } finally {
      clearTimeout(timer);
      this.#open.delete(controller);
    }
  }

  /**
   * @param {{signal: AbortSignal, failure?: RunwireError}} call
   * @param {string} path
   * @param {RequestInit & {reviver?: Reviver}} request
   */
  async #retry(call, path, request) {
    const { signal } = call;
    let mayRenew = this.#tokens.renewable;
    for (let failures = 0; ; failures++) {
      signal.throwIfAborted();
      const token = this.#tokens.get();
      const bearer = await unlessAborted(token, signal);
      const headers = { ...request.headers, ...(bearer && { Authorization: `Bearer ${bearer}` }) };
      try {
        return await this.#fetch(path, { ...request, headers, signal });
      } catch (caught) {
        signal.throwIfAborted();
        const error = /** @type {RunwireError} */ (caught);
        if (error.code === "unauthorized" && mayRenew) {
          this.#tokens.discard(token);
          mayRenew = false;
        } else if (passing(error)) {
          call.failure = error;
          await pause(backoffMs(Math.min(failures, 3)), signal);
        } else throw error;
      }
    }
  }

  /**
   * @param {string} path
   * @param {RequestInit & {reviver?: Reviver}} request
   */
  async #fetch(path, request) {
    let response, text;
    try {
      // Without `no-store`, a browser holds back a GET while an equal one is waiting.
      response = await fetch(new URL(path, this.#base), { ...request, cache: "no-store" });
      text = await response.text();
    } catch (cause) {
      throw this.#unreachable("check that it runs and, from another origin, its `allowed_origins`", {
        cause,
      });
    }
    const { ok, status } = response;
    if (status === 204) return undefined;
    const reply = decode(text, request.reviver);
    if (ok && reply !== undefined) return reply;
    if (reply?.error?.code)
      throw new RunwireError(reply.error.code, reply.error.message, { ...reply.error, status });
    if (status >= 502 && status <= 504) throw this.#unreachable(`a proxy answered ${status}`, { status });
    if (status === 413)
      throw new RunwireError("too_large", "A proxy refused the request as too large.", { status });
    throw new RunwireError(
      "invalid",
      `${this.#base} answered ${status}, and not as a gateway. Check \`url\`.`,
      { status },
    );
  }

  /**
   * @param {string} detail
   * @param {{cause?: unknown, status?: number}} [details]
   */
  #unreachable(detail, details) {
    return new RunwireError("unreachable", `Cannot reach the gateway at ${this.#base}: ${detail}.`, details);
  }
}

/**
 * Whether the same request may well succeed in a moment.
 * @param {unknown} error
 */
export function passing(error) {
  return error instanceof RunwireError && PASSING.includes(error.code);
}

/** @param {object | Promise<object> | undefined} body */
async function encode(body) {
  // Half an emoji, as `slice` leaves it, is not Unicode, and the gateway would refuse all the text for it.
  const mend = (/** @type {string} */ _, /** @type {unknown} */ value) =>
    typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value;
  const value = await body;
  try {
    return value && JSON.stringify(value, mend);
  } catch (cause) {
    throw new RunwireError("invalid", `An argument is not JSON: ${cause}`, { cause });
  }
}

/** @param {string} text @param {Reviver} [reviver] */
function decode(text, reviver) {
  try {
    return JSON.parse(text, reviver);
  } catch {
    return undefined;
  }
}
