/** @import { FeedState, Mode, RunSummary } from "./types.js" */
import { RunwireError } from "./errors.js";
import { checkedId, newId } from "./ids.js";
import { Run } from "./runs.js";
import { Session } from "./session.js";
import { topicSource } from "./sources.js";
import { Workspace } from "./tabs.js";
import { View } from "./views.js";

/**
 * @typedef {object} ConnectOptions
 * @property {string | URL} [url] The gateway, with any path prefix. By default the page's origin.
 * @property {string | (() => string | Promise<string>)} [token] A function is called again before its token
 *   expires, and when that is refused.
 * @property {number} [timeoutMs] How long a call is retried before it rejects. By default 10,000.
 * @property {new (url: any) => unknown} [WebSocket] For where there is no global one, as in Node 20.
 */

/**
 * @typedef {object} RunOptions
 * @property {readonly string[]} agents
 * @property {string | number} [id]
 * @property {string} [title]
 * @property {Mode} [mode] What a send does while the run is busy.
 * @property {"parallel" | "sequential"} [order] How the agents answer.
 * @property {number} [auto_turns] How many more turns they then take in rotation.
 * @property {boolean} [mentions] Whether a leading `@name` means `to`.
 * @property {unknown} [metadata]
 */

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * A client of a gateway. Nothing is sent until it is used, and views reconnect without end.
 * @param {ConnectOptions} [options]
 */
export function connect(options = {}) {
  if (typeof options !== "object" || options instanceof URL) {
    throw new RunwireError("invalid", "`connect` takes an object: connect({ url }).");
  }
  const { url = "/", token, timeoutMs = 10_000, WebSocket = globalThis.WebSocket } = options;
  if (!(timeoutMs > 0)) throw new RunwireError("invalid", "Bad `timeoutMs`. Give a number above 0.");
  const implementation = /** @type {typeof globalThis.WebSocket} */ (WebSocket);
  return new Client(
    new Session(routes(url), token, Math.min(Math.ceil(timeoutMs), LONGEST_TIMER_MS), implementation),
  );
}

/** @param {string | URL} url */
function routes(url) {
  const page = globalThis.location?.href;
  const gateway = URL.canParse(url, page) ? new URL(url, page) : null;
  if (gateway?.protocol !== "http:" && gateway?.protocol !== "https:") {
    throw new RunwireError(
      "invalid",
      "Bad `url`. Give the gateway's HTTP address, such as http://127.0.0.1:7480.",
    );
  }
  return new URL(`${gateway.origin}${gateway.pathname.replace(/\/$/, "")}/v1/`);
}

/** The runs and workspaces of one space. Get one from `connect`. */
export class Client {
  #session;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
  }

  /**
   * Create a run. The same id and options again give the run; other options are `id_conflict`.
   * @param {RunOptions} options
   */
  async createRun(options) {
    const run = this.run(options?.id ?? newId());
    await this.#session.command(`run/${run.id}`, "POST", "runs", { ...options, id: run.id });
    this.#session.created(`run/${run.id}`);
    return run;
  }

  /**
   * The run with this id. It asks the broker nothing.
   * @param {string | number} id
   */
  run(id) {
    return new Run(this.#session, checkedId("run", id));
  }

  /**
   * Runs, the most recently updated first. `cursor` is that of the last row that you have.
   * @param {{cursor?: string | null, limit?: number}} [page]
   * @returns {Promise<RunSummary[]>}
   */
  async listRuns(page = {}) {
    return this.#session.requests.query("runs", page);
  }

  /**
   * The names of the agents that workers offer now.
   * @returns {Promise<string[]>}
   */
  async agents() {
    return this.#session.requests.query("agents");
  }

  /**
   * A live view of the status feed: every run that is not idle, and the latest 200 others.
   * @returns {View<FeedState>}
   */
  watchRuns() {
    return new View(this.#session, (listener) => topicSource(this.#session, "feed", listener));
  }

  /**
   * The workspace with this name. It asks the broker nothing.
   * @param {string | number} name
   */
  workspace(name) {
    return new Workspace(this.#session, checkedId("workspace", name));
  }

  /** Unix seconds by the broker's clock, once any view has a state. A turn's age is `now() - started_at`. */
  now() {
    return this.#session.socket.now();
  }

  /** Close the socket and every view, and reject the calls that are still out. */
  close() {
    this.#session.close();
  }
}
