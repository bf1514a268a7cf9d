// Gets the caller's token from the `token` option, and keeps it until it must be renewed.

import { RunwireError } from "../protocol/errors.js";
import { unlessAborted } from "./abortable.js";

/**
 * The `token` option of `connect`: a token, or a function that gives a fresh one.
 * @typedef {string | (() => string | Promise<string>)} TokenOption
 */

const PRINTABLE_ASCII = /^[!-~]+$/;

/** Holds the current token, which HTTP requests and the WebSocket share. */
export class TokenCache {
  #option;
  #timeoutMs;
  /** @type {Promise<string | undefined> | undefined} */
  #current;

  /**
   * @param {TokenOption | undefined} option
   * @param {number} timeoutMs How long a `token` function may take.
   */
  constructor(option, timeoutMs) {
    this.#option = option;
    this.#timeoutMs = timeoutMs;
    /** Whether a new token can be had, which is so when the `token` option is a function. */
    this.renewable = typeof option === "function";
  }

  /** The promise of the current token, which is asked for if there is none. A failure is not kept. */
  get() {
    if (this.#current) return this.#current;
    const token = this.#obtain();
    this.#current = token;
    token.catch(() => this.discard(token));
    return token;
  }

  /**
   * Forget a token, so that the next `get` asks for a new one. A token that was already replaced is ignored,
   * so calls that are refused together cause only one renewal.
   * @param {Promise<string | undefined> | undefined} token What `get` returned.
   */
  discard(token) {
    if (token === this.#current) this.#current = undefined;
  }

  /** Get a token from the `token` option, and check that it can go in a header. An empty token counts as none. */
  async #obtain() {
    const option = this.#option;
    const token = typeof option === "function" ? await this.#callWithTimeout(option) : option;
    if (token == null || token === "") return undefined;
    if (typeof token === "string" && PRINTABLE_ASCII.test(token.trim())) return token.trim();
    throw new RunwireError(
      "unauthorized",
      "Bad `token`. Give the token alone, as a string, without `Bearer`.",
    );
  }

  /**
   * Call the user's `token` function. If it throws or takes too long, reject with `unauthorized`.
   * @param {() => string | Promise<string>} tokenFunction
   */
  async #callWithTimeout(tokenFunction) {
    try {
      return await unlessAborted(tokenFunction(), AbortSignal.timeout(this.#timeoutMs));
    } catch (cause) {
      throw new RunwireError("unauthorized", `The \`token\` function failed: ${cause}`, { cause });
    }
  }
}
