// Following one topic: drop what was seen, repair a gap, or start again from a snapshot. No I/O.

/** @import { Event, Position, Step } from "./types.js" */
import { apply } from "./apply.js";
import { RunwireError } from "./errors.js";
import { passing } from "./requests.js";

/** @typedef {(events: readonly Event[]) => void} Listener */

/**
 * @param {Iterable<Listener>} listeners
 * @param {readonly Event[]} events
 */
export function tell(listeners, events = []) {
  for (const listener of listeners) {
    try {
      listener(events);
    } catch (error) {
      console.error("A runwire listener threw.", error);
    }
  }
}

export class Follower {
  /** @type {any} */
  state;
  /** @type {RunwireError | null} Why it follows no further. */
  error = null;
  stats = { gaps: 0, resyncs: 0 };
  /** @type {Set<Listener>} */
  listeners = new Set();
  /** The number of the last acknowledged command that may have changed this topic. They count from 1. */
  commanded = 0;
  #send;
  #needsSnapshot = true;
  /** A watch is out, so what does not fit may have been sent before it. */
  #asking = false;
  #behind = false;
  #refusedForNow = false;
  #mayExistNow = false;
  #syncAsked = 0;
  #synced = 0;

  /**
   * @param {string} topic
   * @param {(frame: object) => void} send
   */
  constructor(topic, send) {
    this.topic = topic;
    this.#send = send;
  }

  get loading() {
    return !this.error && (this.#needsSnapshot || this.#asking);
  }

  get live() {
    return !this.error && !this.#refusedForNow;
  }

  watch() {
    if (this.error) return;
    this.#asking = true;
    this.#send({
      type: "watch",
      topic: this.topic,
      since: this.#needsSnapshot ? undefined : this.state.position,
    });
    if (this.#syncAsked > this.#synced) this.#sync();
  }

  /** The topic may have been made since it was refused, or since a refusal that is on its way. */
  watchAnew() {
    this.#mayExistNow = !this.error && !this.state;
    if (!this.error) return;
    this.error = null;
    this.state = undefined;
    this.#needsSnapshot = true;
    this.#syncAsked = this.#synced = 0;
    this.watch();
    this.tell();
  }

  /**
   * Whether the state shows the commands up to `number`, and all that may have changed it. If not, it finds out.
   * @param {number} number
   */
  shows(number) {
    if (this.#needsSnapshot) return false;
    const needed = Math.max(number, this.commanded);
    if (needed > this.#syncAsked) {
      this.#syncAsked = needed;
      this.#sync();
    }
    return this.#synced >= needed;
  }

  /** @param {Step} step */
  receive(step) {
    if (this.error) return;
    const position = this.state?.position;
    const ahead = step.epoch === position?.epoch ? step.seq - position.seq : Infinity;
    const snapshot = step.events[0]?.type === "resynced";
    if (snapshot && ahead <= 0) this.#caughtUp();
    else if (snapshot || (ahead === 1 && !this.#needsSnapshot)) this.#apply(step, snapshot);
    else if (ahead > 0) this.#repair();
  }

  /**
   * A lost last step leaves no gap to see. Only the head shows it.
   * @param {Position | undefined} head
   */
  beat(head) {
    if (this.error) return;
    const position = this.state?.position;
    if (this.#asking) this.#asking = false;
    else if (this.#refusedForNow) this.watch();
    else if (head && (head.epoch !== position?.epoch || head.seq > position.seq)) this.#repair();
  }

  /** @param {number} number */
  synced(number) {
    if (this.#behind) return; // the repair asks again
    this.#synced = Math.max(this.#synced, number);
    this.#refusedForNow = false;
    this.tell();
  }

  /** @param {RunwireError} error */
  refused(error) {
    if (this.#mayExistNow) {
      this.#mayExistNow = false;
      return this.watch();
    }
    if (passing(error) || error.code === "store_unavailable")
      this.#refusedForNow = this.#needsSnapshot = true;
    else this.error ??= error;
    this.tell();
  }

  /** @param {readonly Event[]} [events] */
  tell(events) {
    tell([...this.listeners], events);
  }

  /**
   * @param {Step} step
   * @param {boolean} snapshot
   */
  #apply(step, snapshot) {
    const first = !this.state;
    try {
      this.state = apply(this.state, step);
    } catch (error) {
      this.error = /** @type {RunwireError} */ (error);
      return this.tell();
    }
    if (snapshot && !first) this.stats = { ...this.stats, resyncs: this.stats.resyncs + 1 };
    if (step.events.at(-1)?.type === "run_deleted") {
      this.error = new RunwireError("not_found", `Run '${this.state.id}' was deleted.`);
    }
    this.#caughtUp(snapshot ? [{ type: "resynced", state: this.state }] : step.events);
  }

  /** @param {readonly Event[]} [events] */
  #caughtUp(events) {
    if (this.#behind && this.#syncAsked > this.#synced) this.#sync();
    this.#needsSnapshot = this.#asking = this.#behind = this.#refusedForNow = this.#mayExistNow = false;
    this.tell(events);
  }

  #repair() {
    const known = this.#behind || this.#needsSnapshot;
    this.#behind = true;
    if (!known) this.stats = { ...this.stats, gaps: this.stats.gaps + 1 };
    if (!known || !this.#asking) this.watch();
  }

  #sync() {
    this.#send({ type: "sync", topic: this.topic, id: this.#syncAsked });
  }
}
