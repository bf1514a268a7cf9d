// What a client's handles and views share: its requests, its socket, and one follower for each topic.

/** @import { Listener } from "./following.js" */
/** @import { Outgoing } from "./sending.js" */
/** @import { Token } from "./tokens.js" */
import { closed, RunwireError } from "./errors.js";
import { Follower } from "./following.js";
import { Requests } from "./requests.js";
import { Socket } from "./socket.js";
import { Tokens } from "./tokens.js";

/**
 * A run changes only by commands to its tree. The feed and a workspace may change by any.
 * @param {string} commanded
 * @param {string} followed
 */
const mayChange = (commanded, followed) =>
  !followed.startsWith("run/") || commanded.split("~")[0] === followed.split("~")[0];

export class Session {
  /** How many commands have been acknowledged. */
  acknowledged = 0;
  /** @type {Set<Outgoing>} The sends that have no reply yet. */
  outbox = new Set();
  /** @type {Set<{offer: (send: Outgoing) => void, close: () => void}>} */
  views = new Set();
  /** @type {Set<() => void>} Each `until` that waits, to be judged again after a command. */
  waiting = new Set();
  /** @type {Map<string, string>} The run that this client last bound each tab to, by the tab's path. */
  bindings = new Map();
  /** @type {Map<string, Follower>} */
  #followers = new Map();
  #closed = false;

  /**
   * @param {URL} base
   * @param {Token | undefined} token
   * @param {number} timeoutMs
   * @param {typeof WebSocket | undefined} implementation
   */
  constructor(base, token, timeoutMs, implementation) {
    const address = new URL("ws", base.href.replace(/^http/, "ws"));
    const followers = () => [...this.#followers.values()];
    this.tokens = new Tokens(token, timeoutMs);
    this.requests = new Requests(base, this.tokens, timeoutMs);
    this.socket = new Socket(address, this.tokens, implementation, {
      opened: () => followers().forEach((follower) => follower.watch()),
      revived: () => this.requests.shedDeadConnections(),
      changed: () => followers().forEach((follower) => follower.tell()),
      loading: () => followers().some((follower) => follower.loading),
      received: (frame) => this.#receive(frame),
    });
  }

  /**
   * @param {string} topic
   * @param {string} method
   * @param {string} path
   * @param {object | Promise<object>} [body]
   */
  async command(topic, method, path, body) {
    const reply = await this.requests.command(topic, method, path, body);
    this.acknowledge(topic);
    return reply;
  }

  /** @param {string} topic */
  acknowledge(topic) {
    this.acknowledged++;
    for (const [followed, follower] of this.#followers) {
      if (mayChange(topic, followed)) follower.commanded = this.acknowledged;
    }
    for (const judge of [...this.waiting]) judge();
  }

  /** @param {string} topic */
  created(topic) {
    this.#followers.get(topic)?.watchAnew();
  }

  /**
   * @param {string} topic
   * @param {Listener} listener
   */
  follow(topic, listener) {
    if (this.#closed) throw closed("client");
    this.socket.start();
    let follower = this.#followers.get(topic);
    if (follower) follower.watchAnew();
    else {
      this.#followers.set(topic, (follower = new Follower(topic, (frame) => this.socket.send(frame))));
      follower.watch();
    }
    follower.listeners.add(listener);
    return follower;
  }

  /**
   * @param {Follower | undefined} follower
   * @param {Listener} listener
   */
  unfollow(follower, listener) {
    if (!follower?.listeners.delete(listener) || follower.listeners.size) return;
    this.#followers.delete(follower.topic);
    this.socket.send({ type: "unwatch", topic: follower.topic });
  }

  close() {
    this.#closed = true;
    this.socket.close();
    this.requests.close();
    for (const view of this.views) view.close();
  }

  /** @param {any} frame */
  #receive(frame) {
    const follower = this.#followers.get(frame.topic);
    if (frame.type === "step") follower?.receive(frame);
    else if (frame.type === "synced") follower?.synced(frame.id);
    else if (frame.type === "error")
      follower?.refused(new RunwireError(frame.error.code, frame.error.message));
    else if (frame.type === "beat")
      for (const [topic, each] of this.#followers) each.beat(frame.heads[topic]);
  }
}
