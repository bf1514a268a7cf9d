// The requests of `RunwireTransport`. The AI SDK's own transport builds and parses those that stream.

/// <reference types="node" />
/** @import { ChatTransport, HttpChatTransportInitOptions, UIMessage } from "ai" */
/** @import { TokenOption } from "../transport/token-cache.js" */
import { DefaultChatTransport, uiMessageChunkSchema } from "ai";
import { badArgumentError, RunwireError } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";
import { sleep, unlessAborted } from "../transport/abortable.js";
import { backoffMs, BAD_GATEWAY_STATUSES, isTransient } from "../transport/retries.js";
import { TokenCache } from "../transport/token-cache.js";

/**
 * The options of `DefaultChatTransport`, and some more.
 * @template {UIMessage} M
 * @typedef {HttpChatTransportInitOptions<M> & OwnOptions} TransportOptions
 */

/**
 * @typedef {object} OwnOptions
 * @property {string} api The gateway's address, ending in `/ai-sdk/AGENT`.
 * @property {TokenOption} [token]
 * @property {number} [timeoutMs] For how long a request that fails is tried again. By default, 10 s.
 * @property {number} [reconnectMs] The same for an answer that is under way. By default, 2 minutes.
 * @property {number} [silenceMs] After how long a silent connection counts as lost. By default, 25 s.
 */

const END_OF_API = /ai-sdk\/[^/?]+\/?$/;
const SLOW_UPLOAD_BYTES_PER_MS = 10;

/** The version of the AI SDK, as far as the gateway must know it. The package does not export its number. */
async function installedVersion() {
  const schema = /** @type {any} */ (uiMessageChunkSchema)();
  const knows = async (/** @type {object} */ chunk) => (await schema.validate(chunk)).success;
  if (await knows({ type: "reset-step" })) return "7.1";
  return (await knows({ type: "tool-output-denied", toolCallId: "" })) ? "6" : "5";
}

/** @template {UIMessage} M */
export class ChatRequests {
  #options;
  #api;
  #tokens;
  #timeoutMs;
  /**
   * The headers and credentials of the last request, since a page that is being unloaded cannot wait for any.
   * @type {RequestInit}
   */
  #lastInit = {};

  /** @param {TransportOptions<M>} options */
  constructor(options) {
    if (!END_OF_API.test(options?.api)) throw badArgumentError("api", "It must end in `/ai-sdk/AGENT`.");
    this.#options = options;
    this.#api = options.api.replace(/\/$/, "");
    this.#timeoutMs = options.timeoutMs ?? 10_000;
    this.#tokens = new TokenCache(options.token, this.#timeoutMs);
    this.reconnectMs = options.reconnectMs ?? 120_000;
    this.silenceMs = options.silenceMs ?? 25_000;
  }

  /**
   * @param {Omit<Parameters<ChatTransport<M>["sendMessages"]>[0], "abortSignal">} request
   * @param {string} key The same key again changes nothing.
   * @param {AbortSignal} abortSignal
   */
  send(request, key, abortSignal) {
    // A person can send a message again, but the turn waits for a tool's result or an approval.
    const timeoutMs = request.messages.at(-1)?.role === "assistant" ? this.reconnectMs : this.#timeoutMs;
    const stock = this.#stock({ "idempotency-key": key }, abortSignal, { timeoutMs });
    return stock.sendMessages({ ...request, abortSignal });
  }

  /**
   * @param {Parameters<ChatTransport<M>["reconnectToStream"]>[0]} request
   * @param {string | undefined} unanswered The id of the page's last message, if that is a user's.
   * @param {AbortSignal} signal
   */
  resume(request, unanswered, signal) {
    return this.#stock(unanswered ? { "last-event-id": unanswered } : {}, signal).reconnectToStream(request);
  }

  /**
   * Ask for the rest of an answer, of which the page has `shown`.
   * @param {{chatId: string, headers?: Record<string, string> | Headers}} request
   * @param {object} shown
   * @param {AbortSignal} abortSignal
   */
  goOn({ chatId, headers }, shown, abortSignal) {
    const body = JSON.stringify({ id: chatId, message: shown, trigger: "resume-stream" });
    const stock = this.#stock({}, abortSignal, { body, timeoutMs: this.reconnectMs });
    const messages = /** @type {M[]} */ ([shown]);
    const request = { chatId, headers, messages, messageId: undefined, abortSignal };
    return stock.sendMessages({ ...request, trigger: "submit-message" });
  }

  /**
   * @param {string} chatId
   * @param {{before?: string, limit?: number}} page
   * @returns {Promise<M[]>}
   */
  async messages(chatId, page) {
    const query = Object.entries(page).flatMap(([name, value]) => (value == null ? [] : [[name, `${value}`]]));
    const url = `${this.#api}/${encodeURIComponent(chatId)}/messages?${new URLSearchParams(query)}`;
    return (await this.#fetch(url, await this.#ownInit())).json();
  }

  /**
   * POST to one of the routes of a chat's run.
   * @param {string} chatId
   * @param {string} path
   */
  async toRun(chatId, path, body = {}) {
    const init = await this.#ownInit({ "content-type": "application/json", "idempotency-key": newId() });
    const reply = await this.#fetch(this.runUrl(chatId, path), { ...init, method: "POST", body: JSON.stringify(body) });
    await reply.text();
  }

  /**
   * @param {string} chatId
   * @param {string} path
   */
  runUrl(chatId, path) {
    return this.#api.replace(END_OF_API, () => `v1/runs/${encodeURIComponent(chatId)}/${path}`);
  }

  /**
   * @param {string} url
   * @param {object} body
   */
  postWhileUnloading(url, body) {
    const headers = merged(this.#lastInit.headers, { "content-type": "application/json", "idempotency-key": newId() });
    const init = { ...this.#lastInit, headers, method: "POST", body: JSON.stringify(body), keepalive: true };
    (this.#options.fetch ?? fetch)(url, init).catch(() => {});
  }

  /**
   * The AI SDK's transport with the page's options, whose requests go through `#fetch`.
   * @param {Record<string, string>} headers
   * @param {AbortSignal} signal
   * @param {{body?: string, timeoutMs?: number}} [overrides]
   * @returns {ChatTransport<M>}
   */
  #stock(headers, signal, { body, timeoutMs } = {}) {
    /** @type {typeof fetch} */
    const send = (url, init) => {
      const changes = { body: body ?? init?.body, headers: merged(headers, init?.headers), signal };
      return this.#fetch(`${url}`, { ...init, ...changes }, timeoutMs);
    };
    const prepareSendMessagesRequest = keepingTrigger(this.#options.prepareSendMessagesRequest);
    return new DefaultChatTransport({ ...this.#options, api: this.#api, fetch: send, prepareSendMessagesRequest });
  }

  /** The page's headers and credentials, for a request that the AI SDK does not build. */
  async #ownInit(more = {}) {
    const { headers, credentials } = this.#options;
    const resolved = (/** @type {any} */ option) => (typeof option === "function" ? option() : option);
    return { headers: merged(await resolved(headers), more), credentials: await resolved(credentials) };
  }

  /**
   * Send a request, and again after each failure that may pass, until `timeoutMs` is over. A token is renewed once.
   * @param {string} url
   * @param {RequestInit} init
   */
  async #fetch(url, init, timeoutMs = this.#timeoutMs) {
    const signal = init.signal ?? new AbortController().signal;
    const deadline = Date.now() + timeoutMs;
    const version = { "ai-sdk-version": `${await installedVersion()}+runwire` };
    let mayRenew = this.#tokens.renewable;
    for (let failures = 0; ; failures++) {
      const token = this.#tokens.get();
      const bearer = await unlessAborted(token, signal);
      const headers = merged(version, init.headers, bearer ? { authorization: `Bearer ${bearer}` } : {});
      this.#lastInit = { headers, credentials: init.credentials };
      try {
        return await this.#fetchOnce(url, { ...init, headers, cache: "no-store" }, signal);
      } catch (error) {
        signal.throwIfAborted();
        if (mayRenew && /** @type {RunwireError} */ (error).code === "unauthorized") {
          this.#tokens.discard(token);
          mayRenew = false;
        } else if (isTransient(error) && Date.now() < deadline) {
          await sleep(backoffMs(failures), signal);
        } else {
          throw error;
        }
      }
    }
  }

  /**
   * Send a request once. The reply's body simply ends when its connection breaks or has been silent for too long.
   * @param {string} url
   * @param {RequestInit} init
   * @param {AbortSignal} signal
   */
  async #fetchOnce(url, init, signal) {
    signal.throwIfAborted();
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    signal.addEventListener("abort", abort);
    const timer = setTimeout(abort, this.silenceMs + `${init.body}`.length / SLOW_UPLOAD_BYTES_PER_MS);
    let response;
    try {
      response = await (this.#options.fetch ?? fetch)(url, { ...init, signal: attempt.signal });
    } catch (cause) {
      signal.removeEventListener("abort", abort);
      throw new RunwireError("unreachable", `Cannot reach the gateway at ${this.#api}.`, { cause });
    } finally {
      clearTimeout(timer);
    }
    if (!response.ok) throw await this.#refusal(response);
    const isStream = response.headers.get("content-type")?.startsWith("text/event-stream");
    return isStream && response.body ? new Response(untilLost(response.body, this.silenceMs), response) : response;
  }

  /** @param {Response} response */
  async #refusal(response) {
    const { status } = response;
    const { error } = (await response.json().catch(() => null)) ?? {};
    if (error?.code) return new RunwireError(error.code, error.message, { ...error, status });
    return BAD_GATEWAY_STATUSES.includes(status)
      ? new RunwireError("unreachable", `Cannot reach ${this.#api}: a proxy answered ${status}.`, { status })
      : new RunwireError("invalid", `${this.#api} answered ${status}, and not as a gateway.`, { status });
  }
}

/**
 * Add to a body that a page prepares what tells a regenerate from a repeat. The SDK's guides leave that out.
 * @template {UIMessage} M
 * @param {TransportOptions<M>["prepareSendMessagesRequest"]} prepare
 * @returns {typeof prepare}
 */
function keepingTrigger(prepare) {
  if (!prepare) return undefined;
  return async (request) => {
    const prepared = await prepare(request);
    const { trigger, messageId } = request;
    return prepared?.body ? { ...prepared, body: { trigger, messageId, ...prepared.body } } : prepared;
  };
}

/**
 * Join headers. Later ones win.
 * @param {(HeadersInit | undefined)[]} all
 */
function merged(...all) {
  return Object.fromEntries(all.flatMap((headers) => [...new Headers(headers)]));
}

/**
 * A body that ends where `body` breaks or falls silent. A proxy may keep it open when the gateway has died.
 * @param {ReadableStream<Uint8Array>} body
 * @param {number} silenceMs
 */
function untilLost(body, silenceMs) {
  const reader = body.getReader();
  const cancel = () => reader.cancel().catch(() => {});
  return new ReadableStream({
    async pull(controller) {
      const timer = setTimeout(cancel, silenceMs);
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      clearTimeout(timer);
      if (value) controller.enqueue(value);
      else controller.close();
    },
    cancel,
  });
}
