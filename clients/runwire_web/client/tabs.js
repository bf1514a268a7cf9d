/** @import { SendOptions } from "./sending.js" */
/** @import { Session } from "./session.js" */
/** @import { Resolution, RunState, WorkspaceState } from "./types.js" */
import { RunwireError } from "./errors.js";
import { checkedId, newId } from "./ids.js";
import { Run, Sent } from "./runs.js";
import { send } from "./sending.js";
import { TabSource, topicSource } from "./sources.js";
import { View } from "./views.js";

/** A place in a UI that shows at most one run. */
export class Tab {
  #session;
  #topic;
  #path;

  /**
   * @param {Session} session
   * @param {string} workspace
   * @param {string} id
   */
  constructor(session, workspace, id) {
    this.#session = session;
    this.#topic = `workspace/${workspace}`;
    this.#path = `workspaces/${workspace}/tabs/${id}`;
    /** @readonly */
    this.id = id;
  }

  /**
   * A live view of whichever run the tab is bound to. Its state is null while there is none.
   * @returns {View<RunState | null>}
   */
  watch() {
    const tab = { id: this.id, topic: this.#topic, path: this.#path, resolve: () => this.resolve() };
    return new View(this.#session, (listener) => new TabSource(this.#session, tab, listener));
  }

  /**
   * Find the tab's run, repair the binding if a layout lost it, and get its snapshot, in one reply.
   * @returns {Promise<Resolution>}
   */
  async resolve() {
    return this.#command("POST", "/resolve");
  }

  /**
   * Show this run in the tab.
   * @param {Run | string | number} run
   */
  async bind(run) {
    this.#session.bindings.set(this.#path, runId(run));
    await this.#command("PUT", "/run", { run_id: runId(run) });
  }

  /** Show no run, and forget the last one, so that nothing repairs it. */
  async unbind() {
    await this.#command("DELETE", "/run");
  }

  /**
   * Send to the tab's run. If it has none, `agents` creates one. Its views have it in `sending` at once.
   * @param {string} text
   * @param {SendOptions & {agents?: readonly string[]}} [options]
   */
  async send(text, options = {}) {
    return new Sent(
      this.#session,
      await send(this.#session, { topic: this.#topic, path: this.#path }, text, options),
    );
  }

  /** Clear `unread` until the run next answers. */
  async markRead() {
    await this.#command("POST", "/read");
  }

  /** Close the tab. Its run goes on. */
  async close() {
    this.#session.bindings.delete(this.#path);
    await this.#command("DELETE", "");
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   */
  #command(method, path, body) {
    return this.#session.command(this.#topic, method, this.#path + path, body);
  }
}

/** One UI's named set of tabs. */
export class Workspace {
  #session;
  #topic;

  /**
   * @param {Session} session
   * @param {string} name
   */
  constructor(session, name) {
    this.#session = session;
    this.#topic = `workspace/${name}`;
    /** @readonly */
    this.name = name;
  }

  /**
   * The tab with this id. It asks the broker nothing.
   * @param {string | number} id
   */
  tab(id) {
    return new Tab(this.#session, this.name, checkedId("tab", id));
  }

  /**
   * A live view of the tabs.
   * @returns {View<WorkspaceState>}
   */
  watch() {
    return new View(this.#session, (listener) => topicSource(this.#session, this.#topic, listener));
  }

  /**
   * Open a tab, unless it is open, and bind it to `run` if that is given.
   * @param {{id?: string | number, run?: Run | string | number | null}} [options]
   */
  async openTab({ id = newId(), run } = {}) {
    const tab = this.tab(id);
    const body = { id: tab.id, run_id: run == null ? null : runId(run) };
    await this.#session.command(this.#topic, "POST", `workspaces/${this.name}/tabs`, body);
    return tab;
  }

  /**
   * Set the tabs, their order and their runs. Tabs that it omits are closed.
   * A tab with no run, or one that is gone, gets back the run that it last had when it is resolved.
   * @param {readonly {id: string | number, run_id?: string | number | null}[]} layout
   */
  async saveLayout(layout) {
    if (!Array.isArray(layout))
      throw new RunwireError("invalid", "Bad `layout`. Give a list of { id, run_id }.");
    const tabs = layout.map((tab) => ({
      id: checkedId("tab", tab?.id),
      run_id: tab.run_id == null ? null : runId(tab.run_id),
    }));
    await this.#session.command(this.#topic, "PUT", `workspaces/${this.name}`, { tabs });
  }
}

/** @param {Run | string | number} run */
function runId(run) {
  return run instanceof Run ? run.id : checkedId("run", run);
}
