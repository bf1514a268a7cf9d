// The client's one WebSocket to the gateway. It signs in, renews its token, and reconnects without end.
//
// A connection can go dead without closing. So the gateway sends a heartbeat, the `beat` frame, and this module
// counts the time since the last frame of any kind. After too much silence it reconnects. Silence is counted in
// ticks of a timer and not by the clock, so that a page which was busy or asleep reads its waiting frames first.

/** @import { Position, Step } from "../protocol/types.js" */
/** @import { TokenCache } from "./token-cache.js" */
import { RunwireError } from "../protocol/errors.js";
import { backoffMs } from "./retries.js";

/**
 * A frame from the gateway that concerns the watched topics. An `error` with no topic is about the connection.
 * @typedef {(
 *   | {type: "step", topic: string} & Step
 *   | {type: "synced", topic: string, id: number}
 *   | {type: "error", topic: string, error: {code: string, message: string}}
 *   | {type: "beat", now: number, live: boolean, heads: Record<string, Position>}
 * )} TopicFrame
 */

/**
 * The gateway's answer to a token that it accepts. Both times are in Unix seconds by the broker's clock.
 * @typedef {{type: "ready", now: number, expires_at: number | null}} ReadyFrame
 */

/**
 * The functions through which a `GatewaySocket` talks to its owner.
 * @typedef {object} SocketCallbacks
 * @property {() => void} onReady Called when a new connection has signed in. No topic is watched on it yet.
 * @property {() => void} onReadyAfterSilence Called before `onReady` if an earlier connection died without closing.
 * @property {(frame: TopicFrame) => void} onFrame Called with each frame that concerns the watched topics.
 * @property {() => void} onStatusChange Called when the socket's `live` or `error` has changed.
 * @property {() => boolean} isLoading Says whether something large, such as a snapshot, may be on its way.
 */

const TICK_MS = 250;
/** After this many ticks without a frame, the socket stops counting as live. */
const SILENCE_TICKS = 11;
/** The longest silence that is allowed while a handshake or a large snapshot is on its way. */
const MAX_SILENCE_TICKS = 480;
/** How many of the latest readings of the broker's clock are kept. */
const CLOCK_SAMPLES = 5;
/** A token is renewed when this share of its remaining life has passed. */
const RENEWAL_SHARE = 0.75;
/** How long after a failed renewal the `token` function is called again. */
const RENEWAL_RETRY_S = 1;

/** A WebSocket to the gateway that replaces its connection whenever that closes or goes silent. */
export class GatewaySocket {
  /** Whether frames are arriving, and the gateway can reach the broker. */
  live = false;
  /**
   * Why signing in fails, or null. It is cleared when a connection signs in.
   * @type {RunwireError | null}
   */
  error = null;
  #url;
  #tokens;
  #WebSocket;
  #callbacks;
  /**
   * The current connection. Whatever an earlier connection still reports is ignored.
   * @type {WebSocket | undefined}
   */
  #connection;
  /**
   * The token of the latest sign-in.
   * @type {Promise<string | undefined> | undefined}
   */
  #token;
  #signedIn = false;
  /** Whether this connection has had a heartbeat. From then on, only a heartbeat makes the socket live. */
  #hadBeat = false;
  /** Whether a connection has been given up for its silence since the last one signed in. */
  #diedSilently = false;
  /** How many connections have been lost since the last heartbeat. */
  #failures = 0;
  #silentTicks = 0;
  /** After this many ticks without a frame, the connection is replaced. */
  #allowedSilentTicks = SILENCE_TICKS;
  /** When to renew the token, in Unix seconds by the broker's clock. */
  #renewAt = Infinity;
  /**
   * The latest readings of how many seconds the broker's clock is ahead of ours.
   * @type {number[]}
   */
  #clockOffsets = [];
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #tickTimer;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #reconnectTimer;

  /**
   * @param {URL} url
   * @param {TokenCache} tokens
   * @param {typeof WebSocket | undefined} webSocketClass
   * @param {SocketCallbacks} callbacks
   */
  constructor(url, tokens, webSocketClass, callbacks) {
    this.#url = url;
    this.#tokens = tokens;
    this.#WebSocket = webSocketClass;
    this.#callbacks = callbacks;
  }

  /**
   * The time in Unix seconds by the broker's clock.
   * A frame's delay can only make a reading of that clock too low, so the largest recent offset is used.
   */
  now() {
    const offset = this.#clockOffsets.length ? Math.max(...this.#clockOffsets) : 0;
    return Date.now() / 1000 + offset;
  }

  /** Open the first connection. Later calls do nothing. */
  start() {
    if (this.#tickTimer) return;
    this.#connect();
    this.#tickTimer = setInterval(() => this.#tick(), TICK_MS);
  }

  /**
   * Send a frame. While no connection is signed in the frame is dropped, and the owner repeats it in `onReady`.
   * @param {object} frame
   */
  send(frame) {
    if (this.#signedIn) this.#connection?.send(JSON.stringify(frame));
  }

  /** Close the connection, and open no other. */
  close() {
    clearInterval(this.#tickTimer);
    this.#disconnect();
    this.live = false;
  }

  #connect() {
    if (!this.#WebSocket) {
      throw new RunwireError(
        "invalid",
        'There is no global WebSocket. Use Node 22, or pass that of "ws": connect({ url, WebSocket }).',
      );
    }
    const connection = new this.#WebSocket(this.#url);
    this.#connection = connection;
    this.#silentTicks = 0;
    const onLost = () => {
      if (connection === this.#connection) this.#reconnect();
    };
    connection.onopen = () => this.#signIn();
    connection.onclose = onLost;
    connection.onerror = onLost;
    connection.onmessage = ({ data }) => {
      for (const frame of JSON.parse(data)) {
        if (connection === this.#connection) this.#receive(frame);
      }
    };
  }

  /** Send the current token, either to sign a new connection in or to renew the token of an open one. */
  async #signIn() {
    const connection = this.#connection;
    this.#renewAt = Infinity;
    try {
      this.#token = this.#tokens.get();
      const token = await this.#token;
      if (connection === this.#connection) connection?.send(JSON.stringify({ type: "auth", token }));
    } catch (error) {
      if (connection !== this.#connection) return;
      if (this.#signedIn) {
        this.#renewAt = this.now() + RENEWAL_RETRY_S; // the old token is good for a while yet
      } else {
        this.#reconnect(/** @type {RunwireError} */ (error));
      }
    }
  }

  /**
   * Handle what a frame says about the connection, and pass the frame on if it concerns the watched topics.
   * @param {TopicFrame | ReadyFrame} frame
   */
  #receive(frame) {
    this.#silentTicks = 0;
    if (frame.type === "ready") return this.#receiveReady(frame);
    if (frame.type === "error" && !frame.topic) {
      if (frame.error.code === "unauthorized") this.#tokens.discard(this.#token);
      return this.#reconnect(new RunwireError(frame.error.code, frame.error.message));
    }
    if (frame.type === "beat") {
      this.#hadBeat = true;
      this.#failures = 0;
      this.#sampleClock(frame.now);
      if (!this.#callbacks.isLoading()) this.#allowedSilentTicks = SILENCE_TICKS;
      this.#setStatus(frame.live, this.error);
    } else if (!this.#hadBeat) {
      this.#setStatus(true, this.error);
    }
    this.#callbacks.onFrame(frame);
  }

  /**
   * Plan the renewal of a token that the gateway has accepted. On a new connection, also tell the owner.
   * @param {ReadyFrame} frame
   */
  #receiveReady({ now, expires_at }) {
    this.#sampleClock(now);
    this.#renewAt = expires_at ? now + (expires_at - now) * RENEWAL_SHARE : Infinity;
    if (this.#signedIn) return;
    this.#signedIn = true;
    if (this.#diedSilently) this.#callbacks.onReadyAfterSilence();
    this.#diedSilently = false;
    this.#callbacks.onReady();
    this.#setStatus(this.live, null);
  }

  /** Count a tick of silence and act on a long silence, or else renew the token if that is due. */
  #tick() {
    if (!this.#connection) return;
    this.#silentTicks++;
    if (this.#silentTicks >= this.#allowedSilentTicks) {
      this.#replaceSilentConnection();
    } else if (this.#silentTicks >= SILENCE_TICKS) {
      this.#setStatus(false, this.error);
    } else if (this.#tokens.renewable && this.now() >= this.#renewAt) {
      this.#tokens.discard(this.#token);
      this.#signIn();
    }
  }

  /**
   * Reconnect after too long a silence. On a slow line, a handshake or one large snapshot looks like silence too.
   * So if one of those was on its way, the next connection gets twice the time, and it gets through in the end.
   */
  #replaceSilentConnection() {
    if (!this.#signedIn || this.#callbacks.isLoading()) {
      this.#allowedSilentTicks = Math.min(2 * this.#allowedSilentTicks, MAX_SILENCE_TICKS);
    }
    this.#diedSilently = true;
    this.#reconnect();
  }

  /** Close the connection, and open another after a backoff. Views show `error` in the meantime. */
  #reconnect(error = this.error) {
    this.#disconnect();
    this.#reconnectTimer = setTimeout(() => this.#connect(), backoffMs(this.#failures));
    this.#failures++;
    this.#setStatus(false, error);
  }

  #disconnect() {
    const connection = this.#connection;
    clearTimeout(this.#reconnectTimer);
    this.#connection = undefined;
    this.#signedIn = false;
    this.#hadBeat = false;
    this.#renewAt = Infinity;
    connection?.close();
  }

  /**
   * Record how far the broker's clock is ahead of ours.
   * @param {number} brokerNow The time that a frame has just reported, in Unix seconds.
   */
  #sampleClock(brokerNow) {
    const offset = brokerNow - Date.now() / 1000;
    this.#clockOffsets = [offset, ...this.#clockOffsets].slice(0, CLOCK_SAMPLES);
  }

  /**
   * Set `live` and `error`, and tell the owner if either has changed.
   * @param {boolean} live
   * @param {RunwireError | null} error
   */
  #setStatus(live, error) {
    if (live === this.live && error === this.error) return;
    this.live = live;
    this.error = error;
    this.#callbacks.onStatusChange();
  }
}
