// The entry point `runwire/ag-ui`: an agent for AG-UI front ends that can resume a thread from the gateway.

import { HttpAgent, runHttpRequest, transformHttpEventStream } from "@ag-ui/client";
import { LEFT } from "./screen/leaving.js";

/** @import { AbstractAgent, AgentSubscriber, Message, RunAgentInput, ToolCall } from "@ag-ui/client" */

/** A browser lets the requests that outlive a page have 64 KiB in all. */
const UNLOAD_BYTES = 48 * 1024;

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
    this.subscribe(noteCallsToRun);
    this.subscribe(dropWhatIsStale);
  }

  /**
   * Return the calls that this page must run, as the gateway has claimed them for it. Each is returned once.
   * @returns {ToolCall[]}
   */
  takeCalls() {
    const ids = callsToRun.get(this);
    callsToRun.delete(this);
    return claimedCalls(this.messages).filter(({ id }) => ids?.has(id));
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
   * Open the thread's event stream. AG-UI calls this from `connectAgent()`. Results that the page has not posted
   * go first, since the stream's snapshot would remove them and leave their calls to be run again.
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
    /** @type {Message[]} */
    const results = [];
    for (const call of claimedCalls(input.messages)) {
      const result = resultOf(call, input.messages);
      if (result) results.push(result);
      else query.append("claimed", call.id);
    }
    const url = `${path}/${encodeURIComponent(input.threadId)}/stream?${query}`;
    const request = { ...this.requestInit(input), method: "GET", body: null };
    const open = async () => {
      if (results.length) {
        const reply = await this.fetch(this.url, this.requestInit(onlyResults(input.threadId, results)));
        if (!reply.ok) return reply;
        await reply.text();
      }
      return this.fetch(url, request);
    };
    return transformHttpEventStream(runHttpRequest(open));
  }
}

/**
 * For each agent, the ids of the calls that were claimed for it and that its page has not taken yet. The mark on a
 * call is not enough: it stays while the call runs, and a page may store its messages and load them again.
 * @type {WeakMap<AbstractAgent, Set<string>>}
 */
const callsToRun = new WeakMap();

/** @type {AgentSubscriber} */
const noteCallsToRun = {
  onRunFinishedEvent({ agent, input, messages }) {
    const earlier = new Set(claimedCalls(input.messages).map(({ id }) => id));
    const ids = callsToRun.get(agent) ?? new Set();
    for (const { id } of claimedCalls(messages)) if (!earlier.has(id)) ids.add(id);
    callsToRun.set(agent, ids);
  },
};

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
  onRunFinishedEvent({ agent, messages }) {
    if (!claimedCalls(messages).length) return;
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
    sender.run(onlyResults(agent.threadId, messages)).subscribe({ error() {} });
  }
  claimants.clear();
}

/**
 * Return a request that gives calls their results and asks for no answer, so that no call is claimed for it.
 * @param {string} threadId
 * @param {Message[]} messages
 * @returns {RunAgentInput}
 */
function onlyResults(threadId, messages) {
  const forwardedProps = { runwire: { resultsOnly: true } };
  return { threadId, runId: "results", messages, tools: [], context: [], state: {}, forwardedProps };
}

/**
 * Whether a call has the mark that the gateway sets for the page that claimed it.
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
  return { id: `${id}~lost`, role: "tool", toolCallId: id, content: "", error: LEFT.output };
}
