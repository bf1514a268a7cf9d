import { RunwireError } from "./errors.js";
import { unlessAborted } from "./waiting.js";

/** @typedef {string | (() => string | Promise<string>)} Token */

/** The current token, which requests and the socket share. */
export class Tokens {
  #source;
  #timeoutMs;
  /** @type {Promise<string | undefined> | undefined} */
  #current;

  /**
   * @param {Token | undefined} source
   * @param {number} timeoutMs
   */
  constructor(source, timeoutMs) {
    this.#source = source;
    this.#timeoutMs = timeoutMs;
    this.renewable = typeof source === "function";
  }

  get() {
    if (this.#current) return this.#current;
    const token = (this.#current = this.#ask());
    token.catch(() => this.discard(token));
    return token;
  }

  /**
   * Have the next `get` ask again, unless someone else has already replaced this token.
   * @param {Promise<string | undefined> | undefined} token
   */
  discard(token) {
    if (token === this.#current) this.#current = undefined;
  }

  async #ask() {
    const source = this.#source;
    let token;
    try {
      token =
        typeof source === "function"
          ? await unlessAborted(source(), AbortSignal.timeout(this.#timeoutMs))
          : source;
    } catch (cause) {
      throw new RunwireError("unauthorized", `The \`token\` function failed: ${cause}`, { cause });
    }
    if (token == null || token === "") return undefined;
    if (typeof token === "string" && /^[!-~]+$/.test(token.trim())) return token.trim();
    throw new RunwireError(
      "unauthorized",
      "Bad `token`. Give the token alone, as a string, without `Bearer`.",
    );
  }
}
