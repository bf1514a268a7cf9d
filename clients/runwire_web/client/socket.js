// The client's one WebSocket: it signs in, renews its token, notices silence, and comes back.

/** @import { Tokens } from "./tokens.js" */
import { RunwireError } from "./errors.js";
import { backoffMs } from "./waiting.js";

/**
 * @typedef {object} Owner
 * @property {() => void} opened The gateway is ready, and knows nothing of earlier connections.
 * @property {() => void} revived It has opened after a connection died without closing.
 * @property {(frame: any) => void} received
 * @property {() => void} changed `live` or `error` is different.
 * @property {() => boolean} loading Whether something large may be on its way.
 */

/** Silence is counted in ticks, so that a page that was busy or asleep reads its frames before it judges. */
const TICK_MS = 250;
const SILENT_TICKS = 11;
const MOST_TICKS = 480;
const CLOCK_SAMPLES = 5;

export class Socket {
  live = false;
  /** @type {RunwireError | null} Why the gateway will not have us, for as long as that lasts. */
  error = null;
  #url;
  #tokens;
  #WebSocket;
  #owner;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Promise<string | undefined> | undefined} */
  #token;
  #ready = false;
  #beating = false;
  #died = false;
  #failures = 0;
  #silence = 0;
  #patience = SILENT_TICKS;
  #renewAt = Infinity;
  /** @type {number[]} */
  #offsets = [];
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #ticker;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retry;

  /**
   * @param {URL} url
   * @param {Tokens} tokens
   * @param {typeof WebSocket | undefined} implementation
   * @param {Owner} owner
   */
  constructor(url, tokens, implementation, owner) {
    this.#url = url;
    this.#tokens = tokens;
    this.#WebSocket = implementation;
    this.#owner = owner;
  }

  /** A beat can only be late, so the largest offset is the truest. */
  now() {
    return Date.now() / 1000 + (this.#offsets.length ? Math.max(...this.#offsets) : 0);
  }

  start() {
    if (this.#ticker) return;
    this.#connect();
    this.#ticker = setInterval(() => this.#tick(), TICK_MS);
  }

  /**
   * What is sent while the socket is down is dropped: `opened` is the time to say it again.
   * @param {object} frame
   */
  send(frame) {
    if (this.#ready) this.#socket?.send(JSON.stringify(frame));
  }

  close() {
    clearInterval(this.#ticker);
    this.#hangUp();
    this.live = false;
  }

  #connect() {
    if (!this.#WebSocket) {
      throw new RunwireError(
        "invalid",
        'There is no global WebSocket. Use Node 22, or pass that of "ws": connect({ url, WebSocket }).',
      );
    }
    const socket = (this.#socket = new this.#WebSocket(this.#url));
    this.#silence = 0;
    socket.onopen = () => this.#signIn();
    socket.onclose = socket.onerror = () => socket === this.#socket && this.#reconnect();
    socket.onmessage = ({ data }) => {
      for (const frame of JSON.parse(data)) if (socket === this.#socket) this.#receive(frame);
    };
  }

  async #signIn() {
    const socket = this.#socket;
    this.#renewAt = Infinity;
    try {
      const token = await (this.#token = this.#tokens.get());
      if (socket === this.#socket) socket?.send(JSON.stringify({ type: "auth", token }));
    } catch (error) {
      if (socket !== this.#socket) return;
      if (this.#ready)
        this.#renewAt = this.now() + 1; // the old token is good for a while yet
      else this.#reconnect(/** @type {RunwireError} */ (error));
    }
  }

  /** @param {any} frame */
  #receive(frame) {
    this.#silence = 0;
    if (frame.type === "ready") return this.#welcome(frame);
    if (frame.type === "error" && !frame.topic) {
      if (frame.error.code === "unauthorized") this.#tokens.discard(this.#token);
      return this.#reconnect(new RunwireError(frame.error.code, frame.error.message));
    }
    if (frame.type === "beat") {
      this.#beating = true;
      this.#failures = 0;
      this.#setClock(frame.now);
      if (!this.#owner.loading()) this.#patience = SILENT_TICKS;
      this.#show(frame.live, this.error);
    } else if (!this.#beating) this.#show(true, this.error);
    this.#owner.received(frame);
  }

  /** @param {{now: number, expires_at: number | null}} ready */
  #welcome({ now, expires_at }) {
    this.#setClock(now);
    this.#renewAt = expires_at ? now + (expires_at - now) * 0.75 : Infinity;
    if (this.#ready) return;
    this.#ready = true;
    if (this.#died) this.#owner.revived();
    this.#died = false;
    this.#owner.opened();
    this.#show(this.live, null);
  }

  #tick() {
    if (!this.#socket) return;
    if (++this.#silence >= this.#patience) {
      // On a slow line, a handshake or one large snapshot is silence too, and must get through in the end.
      if (!this.#ready || this.#owner.loading()) this.#patience = Math.min(2 * this.#patience, MOST_TICKS);
      this.#died = true;
      this.#reconnect();
    } else if (this.#silence >= SILENT_TICKS) {
      this.#show(false, this.error);
    } else if (this.#tokens.renewable && this.now() >= this.#renewAt) {
      this.#tokens.discard(this.#token);
      this.#signIn();
    }
  }

  #reconnect(error = this.error) {
    this.#hangUp();
    this.#retry = setTimeout(() => this.#connect(), backoffMs(this.#failures++));
    this.#show(false, error);
  }

  #hangUp() {
    const socket = this.#socket;
    clearTimeout(this.#retry);
    this.#socket = undefined;
    this.#ready = this.#beating = false;
    this.#renewAt = Infinity;
    socket?.close();
  }

  /** @param {number} now */
  #setClock(now) {
    this.#offsets = [now - Date.now() / 1000, ...this.#offsets].slice(0, CLOCK_SAMPLES);
  }

  /**
   * @param {boolean} live
   * @param {RunwireError | null} error
   */
  #show(live, error) {
    if (live === this.live && error === this.error) return;
    this.live = live;
    this.error = error;
    this.#owner.changed();
  }
}
