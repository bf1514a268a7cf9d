// `Run`, with one method for each command and query of a run, and `Sent`, which a send returns.

/** @import { Annotations, Message, NewMessage, RunState, Wait } from "./protocol/types.js" */
/** @import { SendOptions, SendReply } from "./sync/sending.js" */
/** @import { Session } from "./sync/session.js" */
/** @import { Attachment } from "./transport/attachments.js" */
/** @import { Reviver } from "./transport/http-requests.js" */
/** @import { View } from "./views.js" */
import { badArgumentError } from "./protocol/errors.js";
import { checkedId, newId } from "./protocol/ids.js";
import { runTopic } from "./protocol/topics.js";
import { sendMessage } from "./sync/sending.js";
import { listOfFiles, toFilePart } from "./transport/attachments.js";
import { watchTopic } from "./views.js";

/** A message that was sent, and that the broker has stored. `result()` waits for its answer. */
export class Sent {
  #session;

  /**
   * @param {Session} session
   * @param {SendReply} reply
   */
  constructor(session, { id, generation, run_id }) {
    this.#session = session;
    /** @readonly */
    this.id = id;
    /**
     * The generation of the exchange that answers the message, or null if the message was queued.
     * @readonly
     */
    this.generation = generation;
    /**
     * The id of the run that took the message. For a message that was sent `to` a child, this is the child's id.
     * @readonly
     */
    this.run_id = run_id;
  }

  /**
   * Wait for the answer, and get the agents' messages unshortened. There is no timeout.
   * Rejects with `turn_ended` if the answer was stopped, superseded or failed, or the message was recalled or held.
   * @returns {Promise<Message[]>}
   */
  async result() {
    const messages = await this.#session.requests.longPoll(`runs/${this.run_id}/messages/${this.id}/result`);
    this.#session.recordAcknowledgement(runTopic(this.run_id));
    return messages;
  }
}

/** A handle for one conversation. Its commands take effect in order, and are on disk when they resolve. */
export class Run {
  #session;
  #topic;
  #path;

  /**
   * @param {Session} session
   * @param {string} id
   */
  constructor(session, id) {
    this.#session = session;
    this.#topic = runTopic(id);
    this.#path = `runs/${id}`;
    /** @readonly */
    this.id = id;
  }

  /**
   * Open a live view of the run. Close the view when you are done.
   * @returns {View<RunState>}
   */
  watch() {
    return watchTopic(this.#session, this.#topic);
  }

  /**
   * Send a message. The run's views have it in `sending` at once.
   * @param {string} text
   * @param {SendOptions} [options]
   */
  async send(text, options = {}) {
    const target = { topic: this.#topic, path: this.#path, runId: this.id };
    return new Sent(this.#session, await sendMessage(this.#session, target, text, options));
  }

  /**
   * Have the last user message answered again. All that followed it becomes an earlier version.
   * @param {{metadata?: unknown}} [options] Without `metadata`, the new turn gets the message's metadata,
   *   if it was you who sent the message. The same goes for its tools.
   */
  async regenerate({ metadata } = {}) {
    return new Sent(this.#session, await this.#command("POST", "/regenerate", { metadata }));
  }

  /**
   * End the work of the run and its children, keep the text so far, and hold the queue.
   * @param {{generation?: number | null}} [options] With `generation`, stop only if the run is still at that one.
   * @returns {Promise<boolean>} Whether there was anything to stop.
   */
  async stop({ generation } = {}) {
    return (await this.#command("POST", "/stop", { generation })).stopped;
  }

  /**
   * Fetch a snapshot of the run's state.
   * @returns {Promise<RunState>}
   */
  async state() {
    return this.#query("");
  }

  /**
   * Fetch the last `limit` messages before the one with the id `before`, oldest first.
   * The page has fewer messages if they are very large.
   * @param {{before?: string | null, limit?: number}} [page]
   * @returns {Promise<Message[]>}
   */
  async history({ before, limit } = {}) {
    return this.#query("/messages", { before, limit });
  }

  /**
   * Fetch a message, a pending entry or a tool call by its id, as an unshortened message.
   * As in a view, its parts have no `provider_data`.
   * @param {string | number} id
   * @param {{reviver?: Reviver}} [options] `reviver` goes to `JSON.parse`, and can keep numbers past 2^53 exact.
   * @returns {Promise<Message>}
   */
  async message(id, { reviver } = {}) {
    return this.#query(messagePath(id), {}, reviver);
  }

  /**
   * Change a message's annotations, which every viewer sees. Keys are merged, and null deletes one.
   * @param {string | number} id
   * @param {Annotations} annotations
   */
  async annotate(id, annotations) {
    await this.#command("PATCH", messagePath(id), { annotations });
  }

  /**
   * Fetch the messages that have stood at the place of this one, oldest first, shortened as in a view.
   * With no id, fetch those that have stood after the last message, as before a regenerate that wrote nothing.
   * @param {string | number} [id]
   * @returns {Promise<Message[]>}
   */
  async versions(id) {
    return this.#query(`${id === undefined ? "" : messagePath(id)}/versions`);
  }

  /**
   * Make one of a place's `versions`, with all that followed it, the transcript from that place on.
   * It supersedes the run's work, as an edit does. What it replaces is kept as a version too.
   * @param {string | number} id
   */
  async selectVersion(id) {
    await this.#command("POST", `${messagePath(id)}/select`);
  }

  /**
   * Erase one message of any version for good, with its files and its calls' results. The messages after it stay.
   * Rejects with `run_busy` while the run is answering.
   * @param {string | number} id
   */
  async deleteMessage(id) {
    await this.#command("DELETE", messagePath(id));
  }

  /**
   * Copy the transcript through the message `at`, or all of it, to a new run with the same agents and labels.
   * The new run exists only once it is whole, and there is no timeout for that. The same `id` and `at` give it again.
   * @param {{at?: string | number | null, id?: string | number}} [options]
   * @returns {Promise<Run>}
   */
  async fork({ at, id = newId() } = {}) {
    const fork = new Run(this.#session, checkedId("id", id));
    await this.#command("POST", "/fork", { at: at == null ? null : checkedId("at", at), id: fork.id }, { long: true });
    this.#session.recordCreation(fork.#topic);
    return fork;
  }

  /**
   * Add messages to the transcript without starting a turn, all or none. There is no timeout while they are stored.
   * A `tool` message may have `file` parts after its result. Rejects with `run_busy` while the run is answering.
   * @param {Iterable<NewMessage | Message> | AsyncIterable<NewMessage | Message>} messages New ones, or an `export()`.
   * @param {{id?: string | number}} [options] The same `id` and messages again change nothing.
   * @returns {Promise<string[]>} The messages' ids.
   */
  async append(messages, { id = newId() } = {}) {
    const importId = checkedId("id", id);
    const body = collect(messages).then((list) => ({ id: importId, messages: list }));
    return this.#command("POST", "/append", body, { long: true });
  }

  /**
   * Iterate over the transcript's finished messages, oldest first and whole, as `append` takes them.
   * @param {{reviver?: Reviver}} [options] As for `message`.
   * @returns {AsyncGenerator<Message, void>}
   */
  async *export({ reviver } = {}) {
    let page = await this.#query("/export", {}, reviver);
    while (page.length) {
      yield* page;
      page = await this.#query("/export", { after: page.at(-1).id }, reviver);
    }
  }

  /**
   * Add a note that enters the transcript with the next exchange. The note starts no exchange itself.
   * @param {string} text
   * @returns {Promise<string>} The note's id.
   */
  async addContext(text) {
    return (await this.#command("POST", "/context", { text })).id;
  }

  /**
   * Change a queued message. Rejects with `not_found` if it has been promoted or recalled.
   * @param {string | number} id
   * @param {string} text
   */
  async editPending(id, text) {
    await this.#command("PATCH", `/pending/${checkedId("id", id)}`, { text });
  }

  /**
   * Take a queued message back. Rejects with `not_found` if it has been promoted or recalled.
   * @param {string | number} id
   */
  async recall(id) {
    await this.#command("DELETE", `/pending/${checkedId("id", id)}`);
  }

  /**
   * Answer a question of this run or of one below it. An approval takes `true` or `false`.
   * @param {string} questionId
   * @param {unknown} value
   * @param {{note?: string | null, arguments?: object | null, remember?: boolean}} [options] `arguments` replaces
   *   the arguments of the approved call. `remember` also approves the tool's later calls in your turns,
   *   in this run and below it.
   */
  async answer(questionId, value, options = {}) {
    await this.#command("POST", `/questions/${checkedId("questionId", questionId)}`, { ...options, value });
  }

  /**
   * Take a screen's call, before you run it. A view's `setTools` does this for you, and all that follows.
   * @param {string} id
   * @returns {Promise<boolean>} True for one caller, once. Only that client may then finish the call.
   */
  async claimCall(id) {
    const { claimant } = this.#session;
    return (await this.#command("POST", `/calls/${checkedId("id", id)}/claim`, { claimant })).claimed;
  }

  /**
   * Give the result of a call that this client has claimed. A second result rejects with `already_answered`.
   * @param {string} id
   * @param {unknown} output Any JSON value.
   * @param {{isError?: boolean, files?: Iterable<Attachment>}} [options]
   */
  async finishCall(id, output, { isError, files = [] } = {}) {
    const path = `/calls/${checkedId("id", id)}/result`;
    const fields = { claimant: this.#session.claimant, output: output ?? null, is_error: isError };
    const body = Promise.all(listOfFiles(files).map(toFilePart)).then((parts) => ({ ...fields, files: parts }));
    await this.#command("POST", path, body);
  }

  /**
   * Forget a tool's remembered approval, so that its next call asks again.
   * @param {string} tool
   */
  async forgetApproval(tool) {
    await this.#command("POST", "/forget-approval", { tool });
  }

  /**
   * Replace the title or the metadata, or change labels. Labels are merged, and null deletes one.
   * @param {{title?: string, metadata?: unknown, labels?: Record<string, string | null>}} changes
   */
  async update(changes) {
    await this.#command("PATCH", "", changes);
  }

  /**
   * Replace the run's agents. Rejects with `run_busy` while it is answering.
   * @param {readonly string[]} agents
   * @param {{inherit?: boolean}} [options] With `inherit`, the new agents see the answers of those that leave
   *   as their own.
   */
  async setAgents(agents, { inherit } = {}) {
    await this.#command("PUT", "/agents", { agents, inherit });
  }

  /**
   * Mute an agent, so that it answers only what is sent `to` it.
   * @param {string} agent
   */
  async mute(agent) {
    await this.#command("PUT", `/muted/${checkedId("agent", agent)}`);
  }

  /**
   * Let a muted agent answer every message again.
   * @param {string} agent
   */
  async unmute(agent) {
    await this.#command("DELETE", `/muted/${checkedId("agent", agent)}`);
  }

  /** Ask the run's agents to open their resources now. This resolves without waiting for them. */
  async warm() {
    await this.#command("POST", "/warm");
  }

  /**
   * List everything unfinished in this run and below it, and what each waits for.
   * @returns {Promise<Wait[]>}
   */
  async why() {
    return this.#query("/why");
  }

  /**
   * Fetch how many stale writes of workers the run has refused, and how often the gateway has repaired its own view.
   * @returns {Promise<{refused_writes: number, gaps: number, resyncs: number}>}
   */
  async stats() {
    return this.#query("/stats");
  }

  /** End all work, and remove the run with its children and files. Its tabs become unbound. */
  async delete() {
    await this.#command("DELETE", "");
  }

  /**
   * GET a route of this run.
   * @param {string} subpath What follows the run's own path.
   * @param {Record<string, string | number | null | undefined>} [parameters]
   * @param {Reviver} [reviver]
   */
  #query(subpath, parameters, reviver) {
    return this.#session.requests.query(this.#path + subpath, parameters, reviver);
  }

  /**
   * Send a command to a route of this run, after the run's earlier commands.
   * @param {string} method
   * @param {string} subpath What follows the run's own path.
   * @param {object | Promise<object>} [body]
   * @param {{long?: boolean}} [options]
   */
  #command(method, subpath, body, options) {
    return this.#session.command(this.#topic, method, this.#path + subpath, body, options);
  }
}

/**
 * The route of a message, below that of its run.
 * @param {string | number} id
 */
function messagePath(id) {
  return `/messages/${checkedId("id", id)}`;
}

/**
 * Read the messages of an `append` into a list.
 * @param {any} messages
 */
async function collect(messages) {
  if (messages?.[Symbol.iterator]) return [...messages];
  if (!messages?.[Symbol.asyncIterator]) throw badArgumentError("messages", "Give a list, also if there is only one.");
  const list = [];
  for await (const message of messages) list.push(message);
  return list;
}
