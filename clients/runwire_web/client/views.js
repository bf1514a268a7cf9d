/** @import { RunwireError } from "./errors.js" */
/** @import { Listener } from "./following.js" */
/** @import { Outgoing, Sending } from "./sending.js" */
/** @import { Session } from "./session.js" */
/** @import { Source } from "./sources.js" */
import { closed } from "./errors.js";
import { tell } from "./following.js";

/**
 * A live copy that repairs itself, whatever is lost on the way.
 * @template S
 */
export class View {
  #session;
  /** @type {Source} */
  #source;
  #handle = { offer: (/** @type {Outgoing} */ send) => this.#offer(send), close: () => this.close() };
  /** @type {Set<Listener>} */
  #listeners = new Set();
  /** @type {WeakSet<Outgoing>} */
  #offered = new WeakSet();
  /** @type {Set<Outgoing>} */
  #sends = new Set();
  /** @type {readonly Sending[]} */
  #sending = [];
  /** @type {{error: RunwireError, state: S | undefined} | undefined} */
  #closed;

  /**
   * @param {Session} session
   * @param {(listener: Listener) => Source} open
   */
  constructor(session, open) {
    this.#session = session;
    this.#source = open((events) => this.#source && this.#changed(events));
    session.views.add(this.#handle);
    this.#changed();
  }

  /**
   * The state now, and undefined until the first snapshot. The value never changes: read this again.
   * @returns {S | undefined}
   */
  get state() {
    return this.#closed ? this.#closed.state : this.#source.state;
  }

  /** False while the gateway or the broker cannot be reached, when `state` may be out of date. */
  get live() {
    return !this.#closed && this.#session.socket.live && this.#source.followers.every(({ live }) => live);
  }

  /** Why the view has stopped, such as `not_found`, or is held up, such as `unauthorized`. */
  get error() {
    return this.#source.followers.find(({ error }) => error)?.error ?? this.#session.socket.error;
  }

  /**
   * How often the view has missed steps, and how many snapshots it has taken after the first.
   * @returns {Readonly<{gaps: number, resyncs: number}>}
   */
  get stats() {
    const { followers } = this.#source;
    return followers[followers.length - 1].stats;
  }

  /** This client's messages that `state` does not have yet. Draw them after the transcript. */
  get sending() {
    for (const send of this.#sends) {
      if (!this.#source.takes(send) || has(this.state, send.message.id)) this.#sends.delete(send);
    }
    const messages = [...new Map(Array.from(this.#sends, ({ message }) => [message.id, message])).values()];
    const same =
      messages.length === this.#sending.length && messages.every((each, i) => each === this.#sending[i]);
    return same ? this.#sending : (this.#sending = messages);
  }

  /**
   * Call `listener` on every change: with the events of a step, or with none when something else changed.
   * @param {Listener} listener
   * @returns {() => void} Call this to stop.
   */
  subscribe(listener) {
    /** @type {Listener} */
    const own = (events) => void (this.#listeners.has(own) && listener(events));
    this.#listeners.add(own);
    return () => void this.#listeners.delete(own);
  }

  /**
   * Wait for a state that satisfies `predicate`. There is no timeout.
   *
   * No state is judged that is older than a command that this client has had acknowledged.
   * Rejects if the view is closed or can go no further.
   * @param {(state: S) => unknown} predicate
   * @returns {Promise<S>}
   */
  until(predicate) {
    const number = this.#session.acknowledged;
    let unsubscribe = () => {};
    return new Promise((resolve, reject) => {
      const judge = () => {
        try {
          const state = this.#sure(number) ? this.state : undefined;
          if (state === undefined || !predicate(state)) return;
          resolve(state);
        } catch (error) {
          reject(error);
        }
        unsubscribe();
        this.#session.waiting.delete(judge);
      };
      unsubscribe = this.subscribe(judge);
      this.#session.waiting.add(judge);
      judge();
    });
  }

  /** Stop following. `state` stays as it is. */
  close() {
    if (this.#closed) return;
    this.#closed = { error: closed("view"), state: this.state };
    this.#source.close();
    this.#session.views.delete(this.#handle);
    this.#sends.clear();
    tell([...this.#listeners]);
    this.#listeners.clear();
  }

  /** @param {number} number */
  #sure(number) {
    const { socket, tokens } = this.#session;
    const { followers, settled } = this.#source;
    const hopeless = socket.error?.code === "unauthorized" && !tokens.renewable;
    if (this.#closed) throw this.#closed.error;
    if (hopeless || followers.some(({ error }) => error)) throw this.error;
    return followers.map((follower) => follower.shows(number)).every(Boolean) && settled;
  }

  /** @param {Parameters<Listener>[0]} [events] */
  #changed(events) {
    if (this.#closed) return;
    for (const send of this.#session.outbox) this.#adopt(send);
    if (this.#sends.size) void this.sending; // a later step may take the message out of the state again
    tell([...this.#listeners], events);
  }

  /** @param {Outgoing} send */
  #offer(send) {
    if (this.#source.takes(send)) this.#changed();
  }

  /** @param {Outgoing} send */
  #adopt(send) {
    if (this.#offered.has(send) || !this.#source.takes(send)) return;
    this.#offered.add(send);
    this.#sends.add(send);
    // The state may never have it: an edit may remove it while we are cut off.
    const leave = () => this.#sends.delete(send) && this.#changed();
    send.reply.then(() => this.#sends.has(send) && this.until(() => true).then(leave, leave), leave);
  }
}

/**
 * @param {any} state
 * @param {string} id
 */
function has(state, id) {
  return Boolean(state) && [...state.messages, ...state.pending].some((entry) => entry.id === id);
}
