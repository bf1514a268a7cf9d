// Supplies the view of a tab with the state of whichever run the tab is bound to.
//
// The source follows the tab's workspace to learn the binding, and follows the bound run for its state. A tab with
// no run in the workspace's state was either unbound, or lost its run to a faulty layout. Only the `resolve` command
// can tell which, and it repairs a lost binding. So the former run stays on show until `resolve` has answered.

/** @import { Resolution, WorkspaceState } from "../protocol/types.js" */
/** @import { Follower } from "./follower.js" */
/** @import { Listener } from "./listeners.js" */
/** @import { SendTarget, Session } from "./session.js" */
import { runTopic } from "../protocol/topics.js";
import { sleep } from "../transport/abortable.js";
import { backoffMs } from "../transport/retries.js";

/** The `StateSource` of a tab's view. It follows a workspace, and through it the run that one tab is bound to. */
export class TabSource {
  #session;
  #tab;
  #listener;
  #workspaceFollower;
  /** @type {Follower | undefined} */
  #runFollower;
  /**
   * The tab's run in the workspace's latest state. It is null if the tab has none, and undefined before any state.
   * @type {string | null | undefined}
   */
  #boundRunId;
  /**
   * The run whose state the view shows. It is null if the view shows none, and undefined until that is known.
   * @type {string | null | undefined}
   */
  #shownRunId;
  /**
   * The controller that aborts the `resolve` which is under way, if one is.
   * @type {AbortController | undefined}
   */
  #resolving;
  /**
   * For each send to this tab, the id of the first run that was shown while the send was under way.
   * @type {WeakMap<SendTarget, string>}
   */
  #firstShownRunIds = new WeakMap();

  /**
   * @param {Session} session
   * @param {{id: string, topic: string, path: string, resolve: () => Promise<Resolution>}} tab
   * @param {Listener} listener
   */
  constructor(session, tab, listener) {
    this.#session = session;
    this.#tab = tab;
    this.#listener = listener;
    this.#workspaceFollower = session.follow(tab.topic, this.#onWorkspaceChange);
    this.#onWorkspaceChange([]);
  }

  /** The shown run's state. It is null while the tab has no run, and undefined while its run loads. */
  get state() {
    return this.#shownRunId === null ? null : this.#runFollower?.state;
  }

  get followers() {
    return this.#runFollower ? [this.#workspaceFollower, this.#runFollower] : [this.#workspaceFollower];
  }

  get resolved() {
    return !this.#resolving;
  }

  /**
   * Whether a send belongs in this view's `sending`. A send to the shown run does. A send to this tab does
   * until the tab has shown a run during the send. After that it does only while the tab shows that same run,
   * or the run that the message went to.
   * @param {SendTarget} send
   */
  showsSend(send) {
    const shownRunId = this.#shownRunId;
    if (send.path !== this.#tab.path) return Boolean(shownRunId) && send.runId === shownRunId;
    if (shownRunId && !this.#firstShownRunIds.has(send)) this.#firstShownRunIds.set(send, shownRunId);
    const firstShownRunId = this.#firstShownRunIds.get(send);
    if (firstShownRunId === undefined) return true;
    const receivingRunId = send.runId ?? send.boundRunId;
    return shownRunId === firstShownRunId || shownRunId === receivingRunId;
  }

  close() {
    this.#resolving?.abort();
    this.#session.unfollow(this.#runFollower, this.#onRunChange);
    this.#session.unfollow(this.#workspaceFollower, this.#onWorkspaceChange);
  }

  /**
   * After a snapshot or a new binding, show the tab's run, or ask the broker if the tab seems to have none.
   * @type {Listener}
   */
  #onWorkspaceChange = (events) => {
    /** @type {WorkspaceState | undefined} */
    const workspace = this.#workspaceFollower.state;
    const tab = workspace?.tabs.find(({ id }) => id === this.#tab.id);
    const boundRunId = workspace && (tab?.run_id ?? null);
    const isSnapshot = events[0]?.type === "resynced";
    if (boundRunId === this.#boundRunId && !isSnapshot) return this.#listener([]);
    this.#boundRunId = boundRunId;
    this.#resolving?.abort();
    this.#resolving = undefined;
    if (boundRunId) this.#showRun(boundRunId);
    else this.#resolveWithRetries();
  };

  /**
   * Pass the shown run's events on to the view. If the run is gone, show none.
   * @type {Listener}
   */
  #onRunChange = (events) => {
    if (this.#runFollower?.error?.code !== "not_found") return this.#listener(events);
    this.#resolveWithRetries(); // the tab may be bound to a new run with the same id by now
    this.#showRun(null);
  };

  /** Ask the broker for the tab's run, again after each failure, until it answers or the question is out of date. */
  async #resolveWithRetries() {
    this.#resolving?.abort();
    this.#resolving = new AbortController();
    const { signal } = this.#resolving;
    for (let failures = 0; !signal.aborted; failures++) {
      const resolution = await this.#tab.resolve().catch(() => null);
      if (resolution && !signal.aborted) return this.#applyResolution(resolution);
      await sleep(backoffMs(failures), signal).catch(() => {});
    }
  }

  /**
   * Act on the reply of `resolve`. The run that it names is shown only once the workspace's state names it too,
   * so that a slow reply never brings back an old run.
   * @param {Resolution} resolution
   */
  #applyResolution({ state }) {
    this.#resolving = undefined;
    if (!state) this.#showRun(null);
    else if (state.id === this.#boundRunId) this.#showRun(state.id);
    else this.#listener([]);
  }

  /**
   * Switch to following this run, or no run. If the new state is known already, the view gets it as a snapshot.
   * @param {string | null} runId
   */
  #showRun(runId) {
    if (runId === this.#shownRunId) return this.#listener([]);
    this.#session.unfollow(this.#runFollower, this.#onRunChange);
    this.#shownRunId = runId;
    this.#runFollower = undefined;
    if (runId) this.#runFollower = this.#session.follow(runTopic(runId), this.#onRunChange);
    this.#listener(this.state === undefined ? [] : [{ type: "resynced", state: this.state }]);
  }
}
