/** @import { SendOptions } from "./sending.js" */
/** @import { Session } from "./session.js" */
/** @import { Message, RunState, Wait } from "./types.js" */
import { checkedId } from "./ids.js";
import { send } from "./sending.js";
import { topicSource } from "./sources.js";
import { View } from "./views.js";

/** A message that the broker has stored. */
export class Sent {
  #session;

  /**
   * @param {Session} session
   * @param {{id: string, generation: number | null, run_id: string}} reply
   */
  constructor(session, { id, generation, run_id }) {
    this.#session = session;
    /** @readonly */
    this.id = id;
    /** @readonly That of the exchange that answers it, and null if it was queued. */
    this.generation = generation;
    /** @readonly The run that took it, which is a child's when it was sent `to` one. */
    this.run_id = run_id;
  }

  /**
   * Wait for the answer, and get the agents' messages whole. There is no timeout.
   * Rejects with `turn_ended` if it was stopped, superseded or failed, or the message recalled or held.
   * @returns {Promise<Message[]>}
   */
  async result() {
    const messages = await this.#session.requests.wait(`runs/${this.run_id}/messages/${this.id}/result`);
    this.#session.acknowledge(`run/${this.run_id}`);
    return messages;
  }
}

/** One conversation. Its commands take effect in order, and are on disk when they resolve. */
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
    this.#topic = `run/${id}`;
    this.#path = `runs/${id}`;
    /** @readonly */
    this.id = id;
  }

  /**
   * A live view of the run. Close it when you are done.
   * @returns {View<RunState>}
   */
  watch() {
    return new View(this.#session, (listener) => topicSource(this.#session, this.#topic, listener));
  }

  /**
   * Send a message. The run's views have it in `sending` at once.
   * @param {string} text
   * @param {SendOptions} [options]
   */
  async send(text, options = {}) {
    const target = { topic: this.#topic, path: this.#path, run: this.id };
    return new Sent(this.#session, await send(this.#session, target, text, options));
  }

  /**
   * Remove everything after the last user message, and answer that again.
   * @param {{metadata?: unknown}} [options] With no `metadata`, the turn has the message's, if that is yours.
   */
  async regenerate({ metadata } = {}) {
    return new Sent(this.#session, await this.#command("POST", "/regenerate", { metadata }));
  }

  /**
   * End the work of the run and its children, keep the text so far, and hold the queue.
   * @param {{generation?: number | null}} [options] With `generation`, only if that is still the run's.
   * @returns {Promise<boolean>} Whether there was anything to stop.
   */
  async stop({ generation } = {}) {
    return (await this.#command("POST", "/stop", { generation })).stopped;
  }

  /**
   * A fresh snapshot.
   * @returns {Promise<RunState>}
   */
  async state() {
    return this.#query("");
  }

  /**
   * The last `limit` messages before the one with the id `before`, oldest first. Fewer, if they are very large.
   * @param {{before?: string | null, limit?: number}} [page]
   * @returns {Promise<Message[]>}
   */
  async history({ before, limit } = {}) {
    return this.#query("/messages", { before, limit });
  }

  /**
   * A message, a pending entry or a tool call, with nothing cut.
   * @param {string | number} id
   * @param {{reviver?: import("./requests.js").Reviver}} [options] As `JSON.parse` takes: for numbers past 2^53.
   * @returns {Promise<Message>}
   */
  async message(id, { reviver } = {}) {
    return this.#session.requests.query(`${this.#path}/messages/${checkedId("id", id)}`, {}, reviver);
  }

  /**
   * Add a note that enters the transcript with the next exchange, and starts none.
   * @param {string} text
   * @returns {Promise<string>} Its id.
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
   * @param {{note?: string | null, arguments?: object | null, remember?: boolean}} [options] `arguments` approves
   *   the call with others. `remember` also approves the tool's later calls in your turns, in this run and below it.
   */
  async answer(questionId, value, options = {}) {
    await this.#command("POST", `/questions/${checkedId("questionId", questionId)}`, { ...options, value });
  }

  /**
   * Undo `remember`: the tool's next call asks again.
   * @param {string} tool
   */
  async forgetApproval(tool) {
    await this.#command("POST", "/forget-approval", { tool });
  }

  /**
   * Replace the title, the metadata, or both.
   * @param {{title?: string, metadata?: unknown}} changes
   */
  async update(changes) {
    await this.#command("PATCH", "", changes);
  }

  /**
   * Replace the run's agents. Rejects with `run_busy` while it is answering.
   * @param {readonly string[]} agents
   */
  async setAgents(agents) {
    await this.#command("PUT", "/agents", { agents });
  }

  /**
   * Have an agent answer only what is sent `to` it.
   * @param {string} agent
   */
  async mute(agent) {
    await this.#command("PUT", `/muted/${checkedId("agent", agent)}`);
  }

  /**
   * Undo `mute`.
   * @param {string} agent
   */
  async unmute(agent) {
    await this.#command("DELETE", `/muted/${checkedId("agent", agent)}`);
  }

  /** Ask the run's agents to open their resources now. It does not wait for that. */
  async warm() {
    await this.#command("POST", "/warm");
  }

  /**
   * Everything unfinished in this run and below it, and what each waits for.
   * @returns {Promise<Wait[]>}
   */
  async why() {
    return this.#query("/why");
  }

  /**
   * How many writes the run's fence has refused, and how often the gateway has had to repair its own view.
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
   * @param {string} path
   * @param {{before?: string | null, limit?: number}} [parameters]
   */
  #query(path, parameters) {
    return this.#session.requests.query(this.#path + path, parameters);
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
