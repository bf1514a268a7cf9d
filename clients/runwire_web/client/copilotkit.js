// The entry point `runwire/copilotkit`: the runner with which CopilotKit's runtime leaves its threads to runwire.

/// <reference types="node" />

import { AsyncLocalStorage } from "node:async_hooks";
import { EventType } from "@ag-ui/client";
import { Observable } from "rxjs";
import { RunwireAgent } from "./ag-ui.js";

/** @import { AgentSubscriber, BaseEvent, HttpAgent, Message, RunAgentInput, Tool } from "@ag-ui/client" */

const LOST = "The page was loaded again before it gave this call's result. The call may have run.";

/**
 * @typedef {object} RunnerOptions
 * @property {string} url The gateway's address.
 * @property {(request: Request) => HeadersInit | Promise<HeadersInit>} [headers] Gives the headers that tell the
 *   gateway who made a request to the runtime. By default that is the request's own `Authorization`.
 * @property {number} [lostAfterMs] How long a call that a page is running may still take, once its user has loaded
 *   the chat afresh. By default 10 s. With `Infinity`, it has until it times out.
 */

/**
 * A runner for `CopilotRuntime` that stores nothing: it asks the gateway each time, as the user who is calling.
 * So a restart loses nothing, any process can serve any request, and the gateway decides who may read or stop.
 *
 * The runtime tells a runner nothing of the request that asks for a stop. So its handler must go through `wrap`.
 */
export class RunwireRunner {
  #url;
  #headersOf;
  #lostAfterMs;
  /** @type {AsyncLocalStorage<Request>} */
  #requests = new AsyncLocalStorage();
  /**
   * The stops that are on their way to the gateway, by thread. A send that overtook one would be stopped by it.
   * @type {Map<string, Promise<unknown>>}
   */
  #stops = new Map();

  /** @param {RunnerOptions} options */
  constructor({ url, headers = ownAuthorization, lostAfterMs = 10_000 }) {
    this.#url = url.replace(/\/$/, "");
    this.#headersOf = headers;
    this.#lostAfterMs = lostAfterMs;
  }

  /**
   * Return the runtime's handler in a form that lets this runner see each request.
   * @template {unknown[]} Rest
   * @template Reply
   * @param {(request: Request, ...rest: Rest) => Reply} handler
   * @returns {(request: Request, ...rest: Rest) => Reply}
   */
  wrap(handler) {
    return (request, ...rest) => this.#requests.run(request.clone(), handler, request, ...rest);
  }

  /**
   * Send or resume. `agent` is the runtime's copy, for this request, of an `HttpAgent` that points at the gateway.
   * Its type is loose because the runtime has its own copy of `@ag-ui/client`. Any other agent is run as it is, and
   * must not get the user's token.
   * @param {{ agent: any, input: RunAgentInput }} run
   * @returns {Observable<BaseEvent>}
   */
  run({ agent, input }) {
    const request = this.#request();
    return relay(agent, async (subscriber) => {
      if (String(agent.url).startsWith(`${this.#url}/ag-ui/`)) agent.headers = await this.#headers(request);
      await Promise.allSettled([this.#stops.get(input.threadId)]);
      return () => agent.runAgent(input, subscriber);
    });
  }

  /**
   * Load a thread, and follow an answer that is under way.
   * @param {{ threadId: string, agentId?: string }} thread
   * @returns {Observable<BaseEvent>}
   */
  connect({ threadId, agentId = "default" }) {
    const request = this.#request();
    const agent = new RunwireAgent({ url: `${this.#url}/ag-ui/${encodeURIComponent(agentId)}`, threadId });
    return relay(agent, async (subscriber) => {
      agent.headers = await this.#headers(request);
      const posted = await request.json();
      const { tools, messages } = posted.body ?? posted; // a runtime with a single route gets it in an envelope
      agent.messages = messages;
      await this.#watchForLostCalls(threadId, tools, messages);
      return () => agent.connectAgent({ tools }, subscriber);
    });
  }

  /** @param {{ threadId: string }} thread */
  async isRunning({ threadId }) {
    const state = await this.#ask("GET", threadId, "");
    return Boolean(state && state.activity !== "idle");
  }

  /**
   * Stop the answer that is under way, and return whether there was one.
   * @param {{ threadId: string }} thread
   */
  async stop({ threadId }) {
    const stop = this.#ask("POST", threadId, "/stop");
    this.#stops.set(threadId, stop);
    try {
      return Boolean((await stop)?.stopped);
    } finally {
      if (this.#stops.get(threadId) === stop) this.#stops.delete(threadId);
    }
  }

  /** A runtime with `identifyUser` asks this. The gateway checks each request itself, by its user's headers. */
  isThreadAccessible() {
    return true;
  }

  /**
   * Give an error to each call of a new page's tools that an earlier page has claimed, unless its result comes soon.
   * A stock page says nothing when it goes, and its reload looks just like a second tab. The gateway takes the error
   * only for a call that this user has claimed.
   * @param {string} threadId
   * @param {Tool[]} tools
   * @param {Message[]} messages
   */
  async #watchForLostCalls(threadId, tools, messages) {
    if (!tools.length || this.#lostAfterMs === Infinity) return;
    const own = messages.flatMap((each) => (each.role === "assistant" && each.toolCalls) || []);
    const state = await this.#ask("GET", threadId, "").catch(() => null); // the connect reports what is wrong
    for (const { id, name, claimed } of state?.calls ?? []) {
      if (!claimed || !tools.some((tool) => tool.name === name) || own.some((call) => call.id === id)) continue;
      const giveUp = () => this.#ask("POST", threadId, `/calls/${id}/result`, { output: LOST, is_error: true });
      setTimeout(() => giveUp().catch(() => {}), this.#lostAfterMs).unref?.(); // refused if the result has come
    }
  }

  #request() {
    const request = this.#requests.getStore();
    if (!request) throw new Error("RunwireRunner cannot see the request. Serve `runner.wrap(handler)`.");
    return request;
  }

  /**
   * The only headers that reach the gateway. Any that the runtime has for an agent are the same for all users.
   * @param {Request} request
   */
  async #headers(request) {
    return Object.fromEntries(new Headers(await this.#headersOf(request)));
  }

  /**
   * Call a route of a thread's run, and return the reply, or null if the user has no such run.
   * @param {string} method
   * @param {string} threadId
   * @param {string} route
   * @param {object} [body]
   */
  async #ask(method, threadId, route, body) {
    const headers = await this.#headers(this.#request());
    if (body) headers["content-type"] = "application/json";
    const url = `${this.#url}/v1/runs/${encodeURIComponent(threadId)}${route}`;
    const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (response.status === 404) return null;
    if (!response.ok) throw new Error(`HTTP ${response.status}: ${text}`);
    return text ? JSON.parse(text) : null;
  }
}

/**
 * @param {Request} request
 * @returns {HeadersInit}
 */
function ownAuthorization({ headers }) {
  const authorization = headers.get("authorization");
  return authorization ? { authorization } : {};
}

/**
 * Return the events of one request of an agent. A page that leaves only disconnects, so the answer goes on.
 * @param {HttpAgent} agent
 * @param {(subscriber: AgentSubscriber) => Promise<() => Promise<unknown>>} prepare Gives the call that requests.
 * @returns {Observable<BaseEvent>}
 */
function relay(agent, prepare) {
  return new Observable((page) => {
    prepare({ onEvent: ({ event }) => page.next(event) })
      .then((request) => page.closed || request())
      .catch((error) => page.next(errorEvent(error)))
      .finally(() => page.complete());
    return () => agent.abortRun();
  });
}

/**
 * Return the event for a request that failed. A refusal keeps the gateway's words, which the runtime would drop.
 * Any other error may name this server's secrets, so it goes only to the log.
 * @param {any} error
 */
function errorEvent(error) {
  const refusal = error?.payload?.error;
  if (!refusal?.code) console.error(error);
  const { code = "unreachable", message = "The request to runwire failed." } = refusal?.code ? refusal : {};
  return { type: EventType.RUN_ERROR, code, message };
}
