// `View`, which every `watch()` returns: a live copy of a run, a tab's run, a workspace or the status feed.

/** @import { RunwireError } from "./protocol/errors.js" */
/** @import { Event } from "./protocol/types.js" */
/** @import { Tools } from "./screen/screen-tools.js" */
/** @import { Listener } from "./sync/listeners.js" */
/** @import { OutgoingSend, Sending, Session, ViewHandle } from "./sync/session.js" */
/** @import { StateSource } from "./sync/state-source.js" */
import { closedError } from "./protocol/errors.js";
import { ScreenTools } from "./screen/screen-tools.js";
import { notifyAll } from "./sync/listeners.js";
import { openTopicSource } from "./sync/state-source.js";

/**
 * A live copy of a run, a workspace or the status feed. It repairs itself, whatever is lost on the way.
 * @template S
 */
export class View {
  #session;
  /** @type {StateSource} */
  #source;
  #tools;
  /** @type {ViewHandle} */
  #handle = {
    offerSend: (send) => this.#offerSend(send),
    toolsFor: (target) => (this.#source.showsSend(target) ? this.#tools.specs() : []),
    close: () => this.close(),
  };
  /** @type {Set<Listener>} */
  #listeners = new Set();
  /**
   * Every send that this view has ever shown. A send that has left `sending` must not come back.
   * @type {WeakSet<OutgoingSend>}
   */
  #adoptedSends = new WeakSet();
  /**
   * The sends whose messages are in `sending` now.
   * @type {Set<OutgoingSend>}
   */
  #shownSends = new Set();
  /**
   * The list that `sending` last returned. It is returned again while nothing changes, so `===` can compare it.
   * @type {readonly Sending[]}
   */
  #lastSending = [];
  /**
   * Once the view is closed: the error with which `until` rejects, and the last state.
   * @type {{error: RunwireError, state: S | undefined} | undefined}
   */
  #closed;

  /**
   * @param {Session} session
   * @param {(listener: Listener) => StateSource} openSource
   */
  constructor(session, openSource) {
    this.#session = session;
    this.#tools = new ScreenTools(session, () => this.live);
    this.#source = openSource((events) => {
      if (this.#source) this.#onChange(events); // a source may call this before it is returned
    });
    session.views.add(this.#handle);
    this.#onChange();
  }

  /**
   * The current state, which is undefined until the first snapshot. A state never changes: read this again.
   * @returns {S | undefined}
   */
  get state() {
    return this.#closed ? this.#closed.state : this.#source.state;
  }

  /** False while the gateway or the broker cannot be reached, when `state` may be out of date. */
  get live() {
    return !this.#closed && this.#session.socket.live && this.#source.followers.every(({ live }) => live);
  }

  /** Why the view has stopped, such as `not_found`, or is held up, such as `unauthorized`. It is null otherwise. */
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

  /** The messages that this client has sent and that `state` does not have yet. Draw them after the transcript. */
  get sending() {
    this.#pruneShownSends();
    const messagesById = new Map(Array.from(this.#shownSends, ({ message }) => [message.id, message]));
    const messages = [...messagesById.values()];
    const last = this.#lastSending;
    const unchanged = messages.length === last.length && messages.every((message, i) => message === last[i]);
    if (!unchanged) this.#lastSending = messages;
    return this.#lastSending;
  }

  /**
   * Call `listener` on every change: with the events of a step, or with none when something else changed.
   * @param {Listener} listener
   * @returns {() => void} A function that ends the subscription.
   */
  subscribe(listener) {
    /** @type {Listener} */
    const subscription = (events) => {
      // An earlier listener of the same change may have ended this subscription.
      if (this.#listeners.has(subscription)) listener(events);
    };
    this.#listeners.add(subscription);
    return () => void this.#listeners.delete(subscription);
  }

  /**
   * Wait for a state that satisfies `predicate`. There is no timeout.
   *
   * The predicate only gets states that show every command that this client has had acknowledged.
   * Rejects if the view is closed or has stopped for good, as when its run is deleted.
   * @param {(state: S) => unknown} predicate
   * @returns {Promise<S>}
   */
  until(predicate) {
    const commandNumber = this.#session.commandCount;
    return new Promise((resolve, reject) => {
      const check = () => {
        try {
          this.#throwIfEnded();
          const state = this.#syncedState(commandNumber);
          if (state === undefined || !predicate(state)) return;
          resolve(state);
        } catch (error) {
          reject(error);
        }
        unsubscribe();
        this.#session.commandListeners.delete(check);
      };
      const unsubscribe = this.subscribe(check);
      this.#session.commandListeners.add(check);
      check();
    });
  }

  /**
   * Give the view of a run or a tab the tools that this screen can run, in place of any that it had.
   *
   * While the view is open, this client declares them with each send and edit to its run. The view
   * claims their calls, runs those that it wins, and gives each one's result, or what it threw as an error result.
   * @param {Tools} tools
   */
  setTools(tools) {
    this.#tools.set(tools);
    this.#updateTools();
  }

  /** Stop following. `state` stays as it is. */
  close() {
    if (this.#closed) return;
    this.#closed = { error: closedError("view"), state: this.state };
    this.#source.close();
    this.#updateTools();
    this.#session.views.delete(this.#handle);
    this.#shownSends.clear();
    notifyAll(this.#listeners);
    this.#listeners.clear();
  }

  /** Throw the reason if the state can never change again. */
  #throwIfEnded() {
    if (this.#closed) throw this.#closed.error;
    const { socket, tokens } = this.#session;
    const tokenRefusedForGood = socket.error?.code === "unauthorized" && !tokens.renewable;
    if (tokenRefusedForGood || this.#source.followers.some(({ error }) => error)) throw this.error;
  }

  /**
   * Return the state if it is known to show this client's commands up to `commandNumber`.
   * Otherwise request a sync, whose answer will call the listeners, and return undefined.
   * @param {number} commandNumber
   */
  #syncedState(commandNumber) {
    const { followers, resolved } = this.#source;
    for (const follower of followers) follower.requestSync(commandNumber);
    const synced = resolved && followers.every((follower) => follower.isSynced(commandNumber));
    return synced ? this.state : undefined;
  }

  /**
   * Bring `sending` up to date, and call the listeners.
   * @param {readonly Event[]} [events]
   */
  #onChange(events) {
    if (this.#closed) return;
    for (const send of this.#session.outgoingSends) this.#adoptSend(send);
    // This cannot wait until `sending` is read: a later step may take the message out of the state again.
    if (this.#shownSends.size) this.#pruneShownSends();
    this.#updateTools();
    notifyAll(this.#listeners, events);
  }

  /** Give the tools the state, or none once it can never change again. */
  #updateTools() {
    const hasEnded = this.#closed || this.#source.followers.some(({ error }) => error);
    this.#tools.update(hasEnded ? undefined : this.#source.state);
  }

  /**
   * Show a new send at once, if it belongs in this view.
   * @param {OutgoingSend} send
   */
  #offerSend(send) {
    if (this.#source.showsSend(send)) this.#onChange();
  }

  /**
   * Put a send in `sending`, if it belongs in this view and has not been there before.
   * It leaves at the latest when it fails, or when the state has caught up with its reply. The state may never
   * have the message, since an edit can remove it while this client is cut off.
   * @param {OutgoingSend} send
   */
  #adoptSend(send) {
    if (this.#adoptedSends.has(send) || !this.#source.showsSend(send)) return;
    this.#adoptedSends.add(send);
    this.#shownSends.add(send);
    const remove = () => {
      if (this.#shownSends.delete(send)) this.#onChange();
    };
    const removeOnceSynced = () => {
      if (this.#shownSends.has(send)) this.until(() => true).then(remove, remove);
    };
    send.reply.then(removeOnceSynced, remove);
  }

  /** Take out of `sending` each send whose message the state has, or which does not belong in this view any more. */
  #pruneShownSends() {
    for (const send of this.#shownSends) {
      if (!this.#source.showsSend(send) || hasMessage(this.state, send.message.id)) this.#shownSends.delete(send);
    }
  }
}

/**
 * Open a view of one topic.
 * @param {Session} session
 * @param {string} topic
 * @returns {View<any>}
 */
export function watchTopic(session, topic) {
  return new View(session, (listener) => openTopicSource(session, topic, listener));
}

/**
 * Whether a run's state has the message with this id, in its transcript or as a pending entry.
 * @param {any} state
 * @param {string} id
 */
function hasMessage(state, id) {
  return Boolean(state) && [...state.messages, ...state.pending].some((entry) => entry.id === id);
}
