// Keeps a copy of one topic's state equal to the broker's, whatever is lost, repeated or late. It does no I/O.
//
// The broker numbers a topic's steps, and the state holds the position of the last step that was applied. So the
// follower can judge each step that arrives. The next step is applied. An earlier one is a repeat, and is dropped.
// A later one, or one of another epoch, shows a *gap*. The follower then sends `watch` with its position, and the
// gateway answers with the missing steps or with a snapshot. A lost last step has no later step to show the gap,
// so each heartbeat also carries the topic's *head*, its newest position.
//
// Commands go over HTTP, so a command's reply can arrive before its step does. A caller that must see the effect of
// its own commands therefore requests a *sync*. The client numbers its acknowledged commands from 1, the follower
// sends `sync` with such a number, and the gateway answers `synced` after all the steps of those commands.

/** @import { Event, Position, Step } from "../protocol/types.js" */
/** @import { Listener } from "./listeners.js" */
import { RunwireError } from "../protocol/errors.js";
import { apply } from "../replicas/apply.js";
import { isTransient } from "../transport/retries.js";
import { notifyAll } from "./listeners.js";

/** The client's copy of one topic's state, which repairs itself. All views of the topic share it. */
export class Follower {
  /**
   * The topic's state, which is undefined until the first snapshot.
   * @type {any}
   */
  state;
  /**
   * The error that has ended the following, such as `not_found`, or null while it goes on.
   * @type {RunwireError | null}
   */
  error = null;
  /** How often steps were missed, and how many snapshots were taken after the first. */
  stats = { gaps: 0, resyncs: 0 };
  /** @type {Set<Listener>} */
  listeners = new Set();
  /** The number of the last acknowledged command that may have changed this topic, or 0 if there is none. */
  lastCommandNumber = 0;
  #sendFrame;
  #needsSnapshot = true;
  /**
   * Whether a `watch` is unanswered. Steps that were sent before the gateway got it can still show the
   * same gap, and must not each cause another `watch`.
   */
  #awaitingWatch = false;
  /** Whether a gap has been found and is not repaired yet. */
  #repairingGap = false;
  /** Whether the gateway refused the watch for a reason that may pass. A later heartbeat repeats the watch. */
  #temporarilyRefused = false;
  /** Whether to answer the next refusal with another `watch`: it may date from before the run was created. */
  #retryNextRefusal = false;
  /** The highest command number for which a sync has been requested. */
  #syncRequested = 0;
  /** The highest command number for which the gateway has answered `synced`. */
  #syncConfirmed = 0;

  /**
   * @param {string} topic
   * @param {(frame: object) => void} sendFrame Sends a frame to the gateway.
   */
  constructor(topic, sendFrame) {
    this.topic = topic;
    this.#sendFrame = sendFrame;
  }

  /** Whether the follower is waiting for a snapshot or for missed steps, which may be large. */
  get loading() {
    return !this.error && (this.#needsSnapshot || this.#awaitingWatch);
  }

  /** False if the following has ended, or the gateway refuses the watch for now. */
  get live() {
    return !this.error && !this.#temporarilyRefused;
  }

  /** Ask the gateway for the steps after the state's position, or for a snapshot, and then for every new step. */
  watch() {
    if (this.error) return;
    this.#awaitingWatch = true;
    const since = this.#needsSnapshot ? undefined : this.state.position;
    this.#sendFrame({ type: "watch", topic: this.topic, since });
    this.#sendUnconfirmedSync();
  }

  /**
   * Try a refused topic again, because it may have been created since.
   * If the first `watch` is still unanswered, a refusal may be on its way, and that one is tried again too.
   */
  retryIfRefused() {
    this.#retryNextRefusal = !this.error && !this.state;
    if (!this.error) return;
    this.error = null;
    this.state = undefined;
    this.#needsSnapshot = true;
    this.#syncRequested = 0;
    this.#syncConfirmed = 0;
    this.watch();
    this.notify();
  }

  /**
   * Ask the gateway for the confirmation that `isSynced` needs, unless that has been asked for already.
   * @param {number} commandNumber
   */
  requestSync(commandNumber) {
    const needed = Math.max(commandNumber, this.lastCommandNumber);
    if (this.#needsSnapshot || needed <= this.#syncRequested) return;
    this.#syncRequested = needed;
    this.#sendUnconfirmedSync();
  }

  /**
   * Whether the state is known to show this client's commands up to `commandNumber`, and any later
   * acknowledged command that may have changed this topic.
   * @param {number} commandNumber
   */
  isSynced(commandNumber) {
    return !this.#needsSnapshot && this.#syncConfirmed >= Math.max(commandNumber, this.lastCommandNumber);
  }

  /**
   * Apply a step that is the next one or a newer snapshot. Drop a repeat, and repair the gap before any other step.
   * @param {Step} step
   */
  receiveStep(step) {
    if (this.error) return;
    const position = this.state?.position;
    const stepsAhead = step.epoch === position?.epoch ? step.seq - position.seq : Infinity;
    const isSnapshot = step.events[0]?.type === "resynced";
    const isNext = stepsAhead === 1 && !this.#needsSnapshot;
    if (isSnapshot && stepsAhead <= 0) this.#markCaughtUp();
    else if (isSnapshot || isNext) this.#applyStep(step, isSnapshot);
    else if (stepsAhead > 0) this.#repairGap();
  }

  /**
   * Handle a heartbeat: repair the gap if the topic's head is past the state, which reveals a lost last step.
   * The first heartbeat after a `watch` may have been sent before that arrived, so its head is not compared.
   * @param {Position | undefined} head
   */
  receiveBeat(head) {
    if (this.error) return;
    const position = this.state?.position;
    const isBehindHead = head && (head.epoch !== position?.epoch || head.seq > position.seq);
    if (this.#awaitingWatch) this.#awaitingWatch = false;
    else if (this.#temporarilyRefused) this.watch();
    else if (isBehindHead) this.#repairGap();
  }

  /**
   * Handle the gateway's answer to a sync. It is ignored while steps are missing, and the repair asks again.
   * @param {number} commandNumber
   */
  receiveSynced(commandNumber) {
    if (this.#repairingGap) return;
    this.#syncConfirmed = Math.max(this.#syncConfirmed, commandNumber);
    this.#temporarilyRefused = false;
    this.notify();
  }

  /**
   * Handle the gateway's refusal of the watch. That ends the following, unless its reason may pass.
   * @param {RunwireError} error
   */
  receiveRefusal(error) {
    if (this.#retryNextRefusal) {
      this.#retryNextRefusal = false;
      return this.watch();
    }
    if (isTransient(error) || error.code === "store_unavailable") {
      this.#temporarilyRefused = true;
      this.#needsSnapshot = true;
    } else {
      this.error ??= error;
    }
    this.notify();
  }

  /**
   * Call the listeners: with a step's events, or with none if something else has changed.
   * @param {readonly Event[]} [events]
   */
  notify(events) {
    notifyAll(this.listeners, events);
  }

  /**
   * Move the state on by one step. An unknown event, or the run's deletion, ends the following.
   * @param {Step} step
   * @param {boolean} isSnapshot
   */
  #applyStep(step, isSnapshot) {
    const hadState = Boolean(this.state);
    try {
      this.state = apply(this.state, step);
    } catch (error) {
      this.error = /** @type {RunwireError} */ (error);
      return this.notify();
    }
    if (isSnapshot && hadState) this.stats = { ...this.stats, resyncs: this.stats.resyncs + 1 };
    if (step.events.at(-1)?.type === "run_deleted") {
      this.error = new RunwireError("not_found", `Run '${this.state.id}' was deleted.`);
    }
    this.#markCaughtUp(isSnapshot ? [{ type: "resynced", state: this.state }] : step.events);
  }

  /**
   * Record that the gateway's steps fit the state, so that no watch or repair is open, and call the listeners.
   * @param {readonly Event[]} [events]
   */
  #markCaughtUp(events) {
    if (this.#repairingGap) this.#sendUnconfirmedSync();
    this.#needsSnapshot = false;
    this.#awaitingWatch = false;
    this.#repairingGap = false;
    this.#temporarilyRefused = false;
    this.#retryNextRefusal = false;
    this.notify(events);
  }

  /** Ask for the missing steps, unless a `watch` that will bring them is under way. Each gap is counted once. */
  #repairGap() {
    const isNewGap = !this.#repairingGap && !this.#needsSnapshot;
    this.#repairingGap = true;
    if (isNewGap) this.stats = { ...this.stats, gaps: this.stats.gaps + 1 };
    if (isNewGap || !this.#awaitingWatch) this.watch();
  }

  /** Send the latest requested sync to the gateway, unless it has been confirmed. */
  #sendUnconfirmedSync() {
    if (this.#syncRequested <= this.#syncConfirmed) return;
    this.#sendFrame({ type: "sync", topic: this.topic, id: this.#syncRequested });
  }
}
