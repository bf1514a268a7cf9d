// `connect`, and the `Client` that it returns, from which a user reaches runs, workspaces and the status feed.

/** @import { FeedState, Hit, Labels, Mode, RunSummary } from "./protocol/types.js" */
/** @import { View } from "./views.js" */
import { badArgumentError, RunwireError } from "./protocol/errors.js";
import { checkedId, newId } from "./protocol/ids.js";
import { FEED_TOPIC, runTopic } from "./protocol/topics.js";
import { Run } from "./runs.js";
import { Session } from "./sync/session.js";
import { Workspace } from "./tabs.js";
import { watchTopic } from "./views.js";

/**
 * The options of `connect`.
 * @typedef {object} ConnectOptions
 * @property {string | URL} [url] The gateway's address, with any path prefix. By default the page's origin.
 * @property {string | (() => string | Promise<string>)} [token] A token, or a function that gives one. A function is
 *   called again before its token expires, and when the gateway refuses the token. Without one, cookies are sent.
 * @property {number} [timeoutMs] How long a call is retried before it rejects. By default 10,000.
 * @property {new (url: any) => unknown} [WebSocket] The WebSocket class, where there is no global one, as in Node 20.
 */

/**
 * The options of `Client.createRun`.
 * @typedef {object} RunOptions
 * @property {readonly string[]} agents
 * @property {string | number} [id]
 * @property {string} [title]
 * @property {Mode} [mode] What a send does while the run is busy.
 * @property {"parallel" | "sequential"} [order] Whether the agents answer at once or one after another.
 * @property {number} [auto_turns] How many more turns the agents take in rotation after they have answered.
 * @property {boolean} [mentions] Whether a leading `@name` in a message acts as the send option `to`.
 * @property {unknown} [metadata]
 * @property {Labels} [labels] Lists and searches can be narrowed by these.
 */

/** The longest delay that `setTimeout` takes. It treats a longer one as no delay. */
const MAX_TIMER_MS = 2 ** 31 - 1;
const UNUSED_URL = "http://gateway.invalid";

/**
 * Make a client of a gateway. Nothing is sent until the client is used, and its views reconnect without end.
 * @param {ConnectOptions} [options]
 */
export function connect(options = {}) {
  if (typeof options !== "object" || options instanceof URL) {
    throw new RunwireError("invalid", "`connect` takes an object: connect({ url }).");
  }
  const { url = "/", token, timeoutMs = 10_000, WebSocket = globalThis.WebSocket } = options;
  if (!(timeoutMs > 0)) throw badArgumentError("timeoutMs", "Give a number above 0.");
  const timerMs = Math.min(Math.ceil(timeoutMs), MAX_TIMER_MS);
  const webSocketClass = /** @type {typeof globalThis.WebSocket} */ (WebSocket);
  // A server that renders a page, as Next.js does, runs the page's `connect` too. So only using that client fails.
  const lacksPage = !globalThis.location && `${url}`.startsWith("/");
  const session = new Session(apiBaseUrl(lacksPage ? UNUSED_URL : url), token, timerMs, webSocketClass);
  if (lacksPage) session.close(badArgumentError("url", "Where there is no page, give the gateway's whole address."));
  return new Client(session);
}

/**
 * The absolute URL of the gateway's `/v1/`, from the `url` option. In a browser, `url` may be relative to the page.
 * @param {string | URL} url
 */
function apiBaseUrl(url) {
  const pageUrl = globalThis.location?.href;
  const gateway = URL.canParse(url, pageUrl) ? new URL(url, pageUrl) : null;
  if (gateway?.protocol !== "http:" && gateway?.protocol !== "https:") {
    throw badArgumentError("url", "Give the gateway's HTTP address, such as http://127.0.0.1:7480.");
  }
  return new URL(`${gateway.origin}${gateway.pathname.replace(/\/$/, "")}/v1/`);
}

/** A client for the runs and workspaces of one space. Get a client from `connect`. */
export class Client {
  #session;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
  }

  /**
   * Create a run. If the id is taken, give that run if it had the same options, and else reject with `id_conflict`.
   * @param {RunOptions} options
   */
  async createRun(options) {
    const run = this.run(options?.id ?? newId());
    const topic = runTopic(run.id);
    await this.#session.command(topic, "POST", "runs", { ...options, id: run.id });
    this.#session.recordCreation(topic);
    return run;
  }

  /**
   * Get a handle for the run with this id. No request is sent, so the run need not exist.
   * @param {string | number} id
   */
  run(id) {
    return new Run(this.#session, checkedId("run", id));
  }

  /**
   * List a page of runs, the most recently updated first. For the next page, pass the last row's `cursor`.
   * @param {object} [options]
   * @param {string | null} [options.cursor]
   * @param {number} [options.limit]
   * @param {Labels} [options.labels] Only runs that have all of these.
   * @param {Record<string, string | null>} [options.withoutLabels] Only runs that have none of these.
   *   Null stands for any value of its key.
   * @param {boolean} [options.rootsOnly] Leave out sub-agents.
   * @returns {Promise<RunSummary[]>}
   */
  async listRuns({ withoutLabels, rootsOnly, ...options } = {}) {
    return this.#session.requests.query("runs", { without_labels: withoutLabels, roots_only: rootsOnly, ...options });
  }

  /**
   * Find the titles and finished messages that have all the words of `text`, newest first.
   * Nothing in `text` is query syntax. For the next page, pass the last hit's `cursor`.
   * @param {string} text
   * @param {{labels?: Labels, limit?: number, cursor?: string | null}} [options] Only runs that have all of
   *   `labels` are searched.
   * @returns {Promise<Hit[]>}
   */
  async search(text, options = {}) {
    if (typeof text !== "string") throw badArgumentError("text", "Give a string.");
    return this.#session.requests.query("search", { ...options, text });
  }

  /**
   * The names of the agents that workers offer now.
   * @returns {Promise<string[]>}
   */
  async agents() {
    return this.#session.requests.query("agents");
  }

  /**
   * Open a live view of the status feed: every run with work in or below it, and the latest 200 others.
   * @returns {View<FeedState>}
   */
  watchRuns() {
    return watchTopic(this.#session, FEED_TOPIC);
  }

  /**
   * Get a handle for the workspace with this name. No request is sent.
   * @param {string | number} name
   */
  workspace(name) {
    return new Workspace(this.#session, checkedId("workspace", name));
  }

  /**
   * The time in Unix seconds: by the broker's clock once any view has a state, and until then by the local clock.
   * A turn's age is `now() - started_at`.
   */
  now() {
    return this.#session.socket.now();
  }

  /** Close the socket and every view, and reject the calls that are under way. */
  close() {
    this.#session.close();
  }
}
