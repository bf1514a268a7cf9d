// Where a view's state comes from: one topic, or whichever run a tab is bound to.

/** @import { Follower, Listener } from "./following.js" */
/** @import { Outgoing } from "./sending.js" */
/** @import { Session } from "./session.js" */
/** @import { Resolution, WorkspaceState } from "./types.js" */
import { backoffMs, pause } from "./waiting.js";

/**
 * @typedef {object} Source
 * @property {any} state
 * @property {Follower[]} followers The last is the one whose state shows.
 * @property {boolean} settled False while it is finding out what to show.
 * @property {(send: Outgoing) => boolean} takes Whether a send belongs here.
 * @property {() => void} close
 */

/**
 * @param {Session} session
 * @param {string} topic
 * @param {Listener} listener
 * @returns {Source}
 */
export function topicSource(session, topic, listener) {
  const follower = session.follow(topic, listener);
  return {
    get state() {
      return follower.state;
    },
    followers: [follower],
    settled: true,
    takes: ({ run }) => run !== undefined && topic === `run/${run}`,
    close: () => session.unfollow(follower, listener),
  };
}

/** Follows a workspace, and through it the run that one tab is bound to. */
export class TabSource {
  #session;
  #tab;
  #listener;
  #workspace;
  /** @type {string | null | undefined} The tab's run, as the workspace last gave it. */
  #binding;
  /** @type {string | null | undefined} The run that shows. */
  #shown;
  /** @type {Follower | undefined} */
  #run;
  /** @type {AbortController | undefined} */
  #resolving;
  /** @type {WeakMap<Outgoing, string>} */
  #under = new WeakMap();

  /**
   * @param {Session} session
   * @param {{id: string, topic: string, path: string, resolve: () => Promise<Resolution>}} tab
   * @param {Listener} listener
   */
  constructor(session, tab, listener) {
    this.#session = session;
    this.#tab = tab;
    this.#listener = listener;
    this.#workspace = session.follow(tab.topic, this.#onWorkspace);
    this.#onWorkspace([]);
  }

  get state() {
    return this.#shown === null ? null : this.#run?.state;
  }

  get followers() {
    return this.#run ? [this.#workspace, this.#run] : [this.#workspace];
  }

  get settled() {
    return !this.#resolving;
  }

  /**
   * A send to this tab stays with the first run that shows under it, and follows only to the one it went to.
   * @param {Outgoing} send
   */
  takes(send) {
    const shown = this.#shown;
    if (send.path !== this.#tab.path) return Boolean(shown) && send.run === shown;
    if (shown && !this.#under.has(send)) this.#under.set(send, shown);
    return !this.#under.has(send) || [this.#under.get(send), send.run ?? send.bound].includes(shown ?? "");
  }

  close() {
    this.#resolving?.abort();
    this.#session.unfollow(this.#run, this.#onRun);
    this.#session.unfollow(this.#workspace, this.#onWorkspace);
  }

  /** @type {Listener} */
  #onWorkspace = (events) => {
    /** @type {WorkspaceState | undefined} */
    const state = this.#workspace.state;
    const binding = state && (state.tabs.find((tab) => tab.id === this.#tab.id)?.run_id ?? null);
    if (binding === this.#binding && events[0]?.type !== "resynced") return this.#listener([]);
    this.#binding = binding;
    this.#resolving?.abort();
    this.#resolving = undefined;
    if (binding) this.#show(binding);
    else this.#resolve(); // unbound, or lost by a layout: only `resolve` can tell, and it repairs the second
  };

  /** @type {Listener} */
  #onRun = (events) => {
    if (this.#run?.error?.code !== "not_found") return this.#listener(events);
    this.#resolve(); // the tab may be bound to a new run with the same id by now
    this.#show(null);
  };

  async #resolve() {
    this.#resolving?.abort();
    const { signal } = (this.#resolving = new AbortController());
    for (let failures = 0; !signal.aborted; failures++) {
      const resolution = await this.#tab.resolve().catch(() => null);
      if (resolution && !signal.aborted) return this.#resolved(resolution);
      await pause(backoffMs(failures), signal).catch(() => {});
    }
  }

  /**
   * A repaired binding shows when the workspace has it, so that a slow reply never brings back an old run.
   * @param {Resolution} resolution
   */
  #resolved({ state }) {
    this.#resolving = undefined;
    if (!state) this.#show(null);
    else if (state.id === this.#binding) this.#show(state.id);
    else this.#listener([]);
  }

  /** @param {string | null} run */
  #show(run) {
    if (run === this.#shown) return this.#listener([]);
    this.#session.unfollow(this.#run, this.#onRun);
    this.#shown = run;
    this.#run = undefined;
    if (run) this.#run = this.#session.follow(`run/${run}`, this.#onRun);
    this.#listener(this.state === undefined ? [] : [{ type: "resynced", state: this.state }]);
  }
}
