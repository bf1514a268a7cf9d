// Holds what all the runs, tabs and views of one client share: its connections, and one follower for each topic.

/** @import { Annotations, ToolSpec } from "../protocol/types.js" */
/** @import { Attachment } from "../transport/attachments.js" */
/** @import { TopicFrame } from "../transport/gateway-socket.js" */
/** @import { TokenOption } from "../transport/token-cache.js" */
/** @import { Listener } from "./listeners.js" */
import { badArgumentError, closedError, RunwireError } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";
import { mayChange } from "../protocol/topics.js";
import { GatewaySocket } from "../transport/gateway-socket.js";
import { HttpRequests } from "../transport/http-requests.js";
import { TokenCache } from "../transport/token-cache.js";
import { Follower } from "./follower.js";

/**
 * An item of a view's `sending`: a message that this client has sent, and that the view's state does not have yet.
 * @typedef {Readonly<{
 *   id: string, text: string, files: readonly Attachment[], replaces: string | null, annotations: Annotations,
 * }>} Sending
 */

/**
 * Where a send goes. A view decides by this whether the send is its own.
 * @typedef {object} SendTarget
 * @property {string} path The HTTP path of the run or tab that the message was sent to.
 * @property {string} [runId] The run that the message was sent to. For a send to a tab, only the reply tells.
 * @property {string} [boundRunId] The run that this client had last bound the tab to: a guess at `runId`.
 */

/**
 * A send that is under way.
 * @typedef {SendTarget & {message: Sending, reply: Promise<unknown>}} OutgoingSend
 */

/**
 * What the session can do with an open view.
 * @typedef {object} ViewHandle
 * @property {(send: OutgoingSend) => void} offerSend Tells the view of a new send, which it shows if that is its own.
 * @property {(target: SendTarget) => ToolSpec[]} toolsFor The view's tools, if a send to `target` is its own.
 * @property {() => void} close
 */

/** One client's shared state. It sends the commands, and hands the socket's frames to the followers. */
export class Session {
  /** How many commands have been acknowledged. This is also the number of the latest one. */
  commandCount = 0;
  /**
   * The sends that have no reply yet.
   * @type {Set<OutgoingSend>}
   */
  outgoingSends = new Set();
  /**
   * The client's open views.
   * @type {Set<ViewHandle>}
   */
  views = new Set();
  /**
   * Functions to call after each acknowledged command. A waiting `View.until` uses one to request another sync.
   * @type {Set<() => void>}
   */
  commandListeners = new Set();
  /**
   * The id of the run that this client last bound each tab to, by the tab's HTTP path.
   * @type {Map<string, string>}
   */
  boundRunIds = new Map();
  /**
   * The follower of each topic that some view follows.
   * @type {Map<string, Follower>}
   */
  #followers = new Map();
  /** The name under which `Run.claimCall` claims calls for this client. */
  claimant = newId();
  /** @type {RunwireError | undefined} */
  #closedBy;

  /**
   * @param {URL} baseUrl The URL of the gateway's `/v1/`.
   * @param {TokenOption | undefined} token
   * @param {number} timeoutMs
   * @param {typeof WebSocket | undefined} webSocketClass
   */
  constructor(baseUrl, token, timeoutMs, webSocketClass) {
    const socketUrl = new URL("ws", baseUrl.href.replace(/^http/, "ws"));
    const followers = () => [...this.#followers.values()];
    this.tokens = new TokenCache(token, timeoutMs);
    this.requests = new HttpRequests(baseUrl, this.tokens, timeoutMs);
    this.socket = new GatewaySocket(socketUrl, this.tokens, webSocketClass, {
      onReady: () => followers().forEach((follower) => follower.watch()),
      onReadyAfterSilence: () => this.requests.dropDeadConnections(),
      onFrame: (frame) => this.#routeFrame(frame),
      onStatusChange: () => followers().forEach((follower) => follower.notify()),
      isLoading: () => followers().some((follower) => follower.loading),
    });
  }

  /**
   * Send a command, and give its reply. From then on, `View.until` tests only states that include its effect.
   * @param {string} topic The run or workspace that the command goes to.
   * @param {string} method
   * @param {string} path
   * @param {object | Promise<object>} [body]
   * @param {{long?: boolean}} [options] With `long`, the reply may take any time.
   */
  async command(topic, method, path, body, options) {
    const reply = await this.requests.command(topic, method, path, body, options);
    this.recordAcknowledgement(topic);
    return reply;
  }

  /**
   * Number a command that the broker has acknowledged, and note it on each follower whose topic it may have changed.
   * @param {string} topic The run or workspace that the command went to.
   */
  recordAcknowledgement(topic) {
    this.commandCount++;
    for (const follower of this.#followers.values()) {
      if (mayChange(topic, follower.topic)) follower.lastCommandNumber = this.commandCount;
    }
    for (const listener of [...this.commandListeners]) listener();
  }

  /**
   * Record that this client has created a run, so that views which ended with `not_found` for it start again.
   * @param {string} topic
   */
  recordCreation(topic) {
    this.#followers.get(topic)?.retryIfRefused();
  }

  /**
   * The tools to declare with a send: those of the target's open views, and those given, which win a name.
   * @param {SendTarget} target
   * @param {readonly ToolSpec[]} [given]
   * @returns {ToolSpec[] | undefined} Undefined if there are none.
   */
  toolsFor(target, given = []) {
    if (!Array.isArray(given)) throw badArgumentError("tools", "Give a list of { name, description, parameters }.");
    const ofViews = new Map([...this.views].flatMap((view) => view.toolsFor(target)).map((tool) => [tool.name, tool]));
    for (const tool of given) ofViews.delete(tool?.name);
    const tools = [...ofViews.values(), ...given];
    return tools.length ? tools : undefined;
  }

  /**
   * Add a listener to a topic's follower, and return that follower. The topic's first listener starts the watch.
   * @param {string} topic
   * @param {Listener} listener
   */
  follow(topic, listener) {
    if (this.#closedBy) throw this.#closedBy;
    this.socket.start();
    let follower = this.#followers.get(topic);
    if (follower) {
      follower.retryIfRefused();
    } else {
      follower = new Follower(topic, (frame) => this.socket.send(frame));
      this.#followers.set(topic, follower);
      follower.watch();
    }
    follower.listeners.add(listener);
    return follower;
  }

  /**
   * Remove a listener from a follower. The topic's watch ends with its last listener.
   * @param {Follower | undefined} follower
   * @param {Listener} listener
   */
  unfollow(follower, listener) {
    if (!follower) return;
    const removed = follower.listeners.delete(listener);
    if (!removed || follower.listeners.size) return;
    this.#followers.delete(follower.topic);
    this.socket.send({ type: "unwatch", topic: follower.topic });
  }

  /** Close the socket and every view, and fail with `error` the requests that are under way and all later use. */
  close(error = closedError("client")) {
    this.#closedBy = error;
    this.socket.close();
    this.requests.close(error);
    for (const view of this.views) view.close();
  }

  /**
   * Hand a frame to the follower of its topic, or a heartbeat to all followers. Unknown frames are skipped.
   * @param {TopicFrame} frame
   */
  #routeFrame(frame) {
    if (frame.type === "beat") {
      for (const [topic, follower] of this.#followers) follower.receiveBeat(frame.heads[topic]);
      return;
    }
    const follower = this.#followers.get(frame.topic);
    if (!follower) return;
    if (frame.type === "step") follower.receiveStep(frame);
    else if (frame.type === "synced") follower.receiveSynced(frame.id);
    else if (frame.type === "error") follower.receiveRefusal(new RunwireError(frame.error.code, frame.error.message));
  }
}
