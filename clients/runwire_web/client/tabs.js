// `Workspace` and `Tab`: a UI's tabs, which the broker stores so that each tab finds its run again.

/** @import { Resolution, RunState, WorkspaceState } from "./protocol/types.js" */
/** @import { SendOptions } from "./sync/sending.js" */
/** @import { Session } from "./sync/session.js" */
import { badArgumentError } from "./protocol/errors.js";
import { checkedId, newId } from "./protocol/ids.js";
import { workspaceTopic } from "./protocol/topics.js";
import { Run, Sent } from "./runs.js";
import { sendMessage } from "./sync/sending.js";
import { TabSource } from "./sync/tab-source.js";
import { View, watchTopic } from "./views.js";

/** A handle for a tab: a place in a UI that shows at most one run. */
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
    this.#topic = workspaceTopic(workspace);
    this.#path = `workspaces/${workspace}/tabs/${id}`;
    /** @readonly */
    this.id = id;
  }

  /**
   * Open a live view of whichever run the tab is bound to. Its state is null while there is none.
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
   * Bind the tab to a run, so that its views show that run.
   * @param {Run | string | number} run
   */
  async bind(run) {
    const run_id = runIdOf(run);
    this.#session.boundRunIds.set(this.#path, run_id);
    await this.#command("PUT", "/run", { run_id });
  }

  /** Leave the tab with no run. The broker forgets the tab's last run too, so `resolve` does not bring it back. */
  async unbind() {
    await this.#command("DELETE", "/run");
  }

  /**
   * Send a message to the tab's run. If the tab has no run and `agents` is given, a run is created.
   * The tab's views have the message in `sending` at once.
   * @param {string} text
   * @param {SendOptions & {agents?: readonly string[]}} [options]
   */
  async send(text, options = {}) {
    const target = { topic: this.#topic, path: this.#path };
    return new Sent(this.#session, await sendMessage(this.#session, target, text, options));
  }

  /** Clear the tab's `unread` mark, until its run next answers. */
  async markRead() {
    await this.#command("POST", "/read");
  }

  /** Close the tab. Its run goes on. */
  async close() {
    this.#session.boundRunIds.delete(this.#path);
    await this.#command("DELETE", "");
  }

  /**
   * Send a command to a route of this tab, after the workspace's earlier commands.
   * @param {string} method
   * @param {string} subpath What follows the tab's own path.
   * @param {object} [body]
   */
  #command(method, subpath, body) {
    return this.#session.command(this.#topic, method, this.#path + subpath, body);
  }
}

/** A handle for a workspace: one UI's named set of tabs. */
export class Workspace {
  #session;
  #topic;

  /**
   * @param {Session} session
   * @param {string} name
   */
  constructor(session, name) {
    this.#session = session;
    this.#topic = workspaceTopic(name);
    /** @readonly */
    this.name = name;
  }

  /**
   * Get a handle for the tab with this id. No request is sent, so the tab need not be open.
   * @param {string | number} id
   */
  tab(id) {
    return new Tab(this.#session, this.name, checkedId("tab", id));
  }

  /**
   * Open a live view of the workspace's tabs.
   * @returns {View<WorkspaceState>}
   */
  watch() {
    return watchTopic(this.#session, this.#topic);
  }

  /**
   * Open a tab, unless it is open, and bind it to `run` if that is given.
   * @param {{id?: string | number, run?: Run | string | number | null}} [options]
   */
  async openTab({ id = newId(), run } = {}) {
    const tab = this.tab(id);
    const body = { id: tab.id, run_id: run == null ? null : runIdOf(run) };
    await this.#session.command(this.#topic, "POST", `workspaces/${this.name}/tabs`, body);
    return tab;
  }

  /**
   * Set the tabs, their order and their runs. Tabs that the layout omits are closed.
   * If a tab is given no run, or a run that is gone, `resolve` later gives it back the run that it last had.
   * @param {readonly {id: string | number, run_id?: string | number | null}[]} layout
   */
  async saveLayout(layout) {
    if (!Array.isArray(layout)) throw badArgumentError("layout", "Give a list of { id, run_id }.");
    const tabs = layout.map((tab) => ({
      id: checkedId("tab", tab?.id),
      run_id: tab.run_id == null ? null : runIdOf(tab.run_id),
    }));
    await this.#session.command(this.#topic, "PUT", `workspaces/${this.name}`, { tabs });
  }
}

/**
 * The id of a run that is given either as a `Run` or by its id.
 * @param {Run | string | number} run
 */
function runIdOf(run) {
  return run instanceof Run ? run.id : checkedId("run", run);
}
