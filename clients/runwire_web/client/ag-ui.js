// The entry point `runwire/ag-ui`: an agent for AG-UI front ends that can resume a thread from the gateway.

import { HttpAgent, runHttpRequest, transformHttpEventStream } from "@ag-ui/client";

/** @import { AbstractAgent, AgentSubscriber, Message, RunAgentInput, ToolCall } from "@ag-ui/client" */

/** A browser lets the requests that outlive a page have 64 KiB in all. */
const UNLOAD_BYTES = 48 * 1024;
const LOST = "The page was closed before it gave this call's result. The call may have run.";

/** AG-UI's `HttpAgent`, whose `connectAgent()` loads the thread and follows an answer that is under way. */
export class RunwireAgent extends HttpAgent {
  /**
   * With `importMessages`, the first send to a thread that is empty also stores the messages before it.
   * @param {ConstructorParameters<typeof HttpAgent>[0] & { importMessages?: boolean }} config
   */
  constructor({ importMessages = false, ...config }) {
    super(config);
    this.importMessages = importMessages;
    this.subscribe(finishCallsOnUnload);
    this.subscribe(dropWhatIsStale);
  }

  /**
   * The calls that this page must run: the gateway has claimed them for it, and they have no result yet.
   * @returns {ToolCall[]}
   */
  get callsToRun() {
    return claimedCalls(this.messages).filter((call) => !resultOf(call, this.messages));
  }

  /** @type {HttpAgent["connectAgent"]} */
  connectAgent(parameters, subscriber) {
    this.pendingInterrupts = []; // or 0.0.59 refuses to connect. Those that are still open come again
    return super.connectAgent(parameters, subscriber);
  }

  clone() {
    return Object.assign(/** @type {RunwireAgent} */ (super.clone()), { importMessages: this.importMessages });
  }

  /**
   * @protected
   * @param {RunAgentInput} input
   */
  requestInit(input) {
    return super.requestInit({ ...input, ...(this.importMessages && { importMessages: true }) });
  }

  /**
   * Open the thread's event stream. AG-UI calls this from `connectAgent()`.
   * @protected
   * @param {RunAgentInput} input
   * @returns {ReturnType<HttpAgent["run"]>}
   */
  connect(input) {
    this.abortController = new AbortController(); // an earlier `abortRun()` leaves the controller aborted
    const [, path, ownQuery] = /** @type {string[]} */ (this.url.match(/^(.*?)\/?(\?.*)?$/));
    const query = new URLSearchParams(ownQuery);
    if (input.protocolVersion) query.set("protocolVersion", input.protocolVersion);
    for (const { name } of input.tools) query.append("tool", name);
    for (const { id } of claimedCalls(input.messages)) query.append("claimed", id);
    const url = `${path}/${encodeURIComponent(input.threadId)}/stream?${query}`;
    const request = { ...this.requestInit(input), method: "GET", body: null };
    return transformHttpEventStream(runHttpRequest(() => this.fetch(url, request)));
  }
}

/**
 * Removes what AG-UI's client would keep for too long: the interrupts of an earlier run, which stay if this one
 * fails, and on 0.0.59 the activities of a message that was removed.
 * @type {AgentSubscriber}
 */
const dropWhatIsStale = {
  onRunStartedEvent({ agent }) {
    agent.pendingInterrupts = [];
  },
  onMessagesSnapshotEvent({ event, messages }) {
    const staying = new Set(event.messages.map(({ id }) => id));
    const kept = messages.filter(
      (each) => each.role !== "activity" || !each.activityType.startsWith("runwire.") || staying.has(each.id),
    );
    return kept.length < messages.length ? { messages: kept } : undefined;
  },
};

/**
 * The agents that have claimed a call whose result the gateway may lack.
 * @type {Set<AbstractAgent>}
 */
const claimants = new Set();

/**
 * A subscriber for an `HttpAgent`, such as CopilotKit's. When the page is unloaded, it gives each call that the page
 * has claimed its result, or an error if it has none. Otherwise the turn would wait until the call times out.
 * @type {AgentSubscriber}
 */
export const finishCallsOnUnload = {
  onToolCallEndEvent({ event, agent }) {
    if (!isClaimed(event)) return;
    claimants.add(agent);
    globalThis.addEventListener?.("pagehide", finishClaimedCalls);
  },
  onRunFinalized({ agent }) {
    if (!claimedCalls(agent.messages).length) claimants.delete(agent);
  },
};

function finishClaimedCalls() {
  for (const agent of /** @type {Set<HttpAgent>} */ (claimants)) {
    const calls = claimedCalls(agent.messages);
    if (!calls.length) continue;
    const results = calls.map((call) => resultOf(call, agent.messages) ?? lostResult(call));
    const fit = new Blob([JSON.stringify(results)]).size <= UNLOAD_BYTES;
    const messages = fit ? results : calls.map(lostResult);
    const sender = agent.clone();
    sender.fetch = (url, request) => agent.fetch(url, { ...request, keepalive: true, signal: null });
    // With no tools, the stream that answers this request claims nothing.
    const input = { threadId: agent.threadId, runId: "unload", messages, tools: [], context: [], state: {} };
    sender.run({ ...input, forwardedProps: {} }).subscribe({ error() {} });
  }
  claimants.clear();
}

/**
 * Whether a call, or the event that ends it, has the mark that the gateway sets for the page that claimed it.
 * @param {{ metadata?: Record<string, any> }} call
 */
function isClaimed({ metadata }) {
  return metadata?.runwire?.claimed === true;
}

/** @param {readonly Message[]} messages */
function claimedCalls(messages) {
  return messages.flatMap((each) => (each.role === "assistant" && each.toolCalls?.filter(isClaimed)) || []);
}

/**
 * @param {ToolCall} call
 * @param {readonly Message[]} messages
 */
function resultOf(call, messages) {
  return messages.findLast((each) => each.role === "tool" && each.toolCallId === call.id);
}

/**
 * @param {ToolCall} call
 * @returns {Message}
 */
function lostResult({ id }) {
  return { id: `${id}~lost`, role: "tool", toolCallId: id, content: "", error: LOST };
}
