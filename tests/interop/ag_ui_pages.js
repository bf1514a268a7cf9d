// Pages on both lines of `@ag-ui/client`, and on CopilotKit's core and runtime, behind the same few calls.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";

process.env.COPILOTKIT_TELEMETRY_DISABLED = "true";
process.env.DO_NOT_TRACK = "1";

const PATIENCE_MS = 20_000;
const CLIENT = new URL("../../clients/runwire_web/client/", import.meta.url);
const LOCATE = { name: "locate", description: "Where the user is", parameters: { type: "object" } };

// Node has no window. Each page has its own events, and those of the one that runs stand for the window's.
let windowEvents = new EventTarget();
globalThis.addEventListener = (...listener) => windowEvents.addEventListener(...listener);

/** `runwire/ag-ui` as a new page loads it, where `@ag-ui/client` is the package `name`. */
async function entryPoint(name) {
  const source = await readFile(new URL("ag-ui.js", CLIENT), "utf8");
  const bound = source
    .replace('from "@ag-ui/client";', `from "${import.meta.resolve(name)}";`)
    .replaceAll('from "./', `from "${CLIENT}`);
  return import(`data:text/javascript,${encodeURIComponent(bound)}#${crypto.randomUUID()}`);
}

class Page {
  requests = [];
  errors = [];
  events = [];
  /** The arguments of each call that this page has run. */
  ran = [];
  /** What the tool `locate` does. */
  locate = () => "Oslo";
  window = new EventTarget();
  changed = () => {};

  watch(agent) {
    this.agent = agent;
    agent.subscribers.unshift({
      onEvent: ({ event }) => {
        windowEvents = this.window;
        this.events.push(event);
      },
      onMessagesChanged: () => this.changed(),
      onRunErrorEvent: ({ event }) => void (event.code === "abort" || this.fail(event.message)),
    });
  }

  start(request) {
    this.requests.push(request.catch((error) => this.fail(`thrown: ${error.stack}`)));
  }

  fail(message) {
    this.errors.push(message);
    this.changed();
  }

  async runTool(args) {
    this.ran.push(args);
    this.changed();
    return this.locate(args);
  }

  send(content, fields = {}) {
    this.agent.addMessage({ id: crypto.randomUUID(), role: "user", content, ...fields });
    this.run();
  }

  answer(payload) {
    const reply = ({ id }) => ({ interruptId: id, status: "resolved", payload });
    this.run(this.agent.pendingInterrupts.map(reply));
  }

  unload() {
    this.window.dispatchEvent(new Event("pagehide"));
  }

  /** The messages, without the empty ones that stand for removed reasoning and activities. */
  messages() {
    const isRemoved = ({ role, content, activityType }) =>
      (role === "reasoning" && !content) || activityType === "runwire.removed";
    return this.agent.messages.filter((message) => !isRemoved(message));
  }

  lines() {
    const call = ({ function: { name, arguments: json } }) => `call: ${name} ${json}`;
    return this.messages().flatMap(({ role, content, toolCalls = [] }) => {
      const text = typeof content === "string" ? content : JSON.stringify(content);
      return [...(text ? [`${role}: ${text}`] : []), ...toolCalls.map(call)];
    });
  }

  /** Wait until the page has this line, or until a function is true. */
  async until(wanted) {
    const deadline = Date.now() + PATIENCE_MS;
    while (!(typeof wanted === "string" ? this.lines().includes(wanted) : wanted())) {
      assert.deepEqual(this.errors, []);
      assert(Date.now() < deadline, `Waited for ${wanted} in ${JSON.stringify(this.lines())}`);
      const changed = new Promise((resolve) => (this.changed = resolve));
      await Promise.race([changed, setTimeout(deadline - Date.now(), null, { ref: false })]);
    }
  }

  /** Wait until no request is open, and give the lines. The page must have had just these errors. */
  async settled(errors = []) {
    while (this.requests.length) {
      const late = setTimeout(PATIENCE_MS, null, { ref: false });
      assert(await Promise.race([Promise.all(this.requests.splice(0)), late]), `Open: ${this.lines()}`);
    }
    assert.deepEqual(this.errors.splice(0), errors);
    return this.lines();
  }
}

/** A page that knows nothing of claims. It runs each call of its tool that has no result when a request ends. */
class AgUiPage extends Page {
  async open(name, { gateway, threadId, headers, hasTool, isStock, ...options }) {
    const Agent = isStock ? (await import(name)).HttpAgent : (await entryPoint(name)).RunwireAgent;
    this.tools = hasTool ? [LOCATE] : [];
    this.stopUrl = `${gateway}/v1/runs/${threadId}/stop`;
    this.watch(new Agent({ url: `${gateway}/ag-ui/helper`, threadId, headers, ...options }));
  }

  connect() {
    this.start(this.agent.connectAgent({ tools: this.tools }).then(() => this.runCalls()));
  }

  run(resume) {
    this.start(this.agent.runAgent({ tools: this.tools, resume }).then(() => this.runCalls()));
  }

  async runCalls() {
    const { messages } = this.agent;
    const calls = messages
      .flatMap(({ toolCalls = [] }) => toolCalls)
      .filter(({ id, function: { name } }) => name === "locate" && !messages.some((m) => m.toolCallId === id));
    this.taken = this.agent.takeCalls?.();
    if (this.taken && this.tools.length) assert.deepEqual(this.taken, this.isRunningCalls ? [] : calls);
    if (this.isRunningCalls || !calls.length) return;
    this.isRunningCalls = true;
    for (const { id, function: call } of calls) {
      const result = await this.runTool(JSON.parse(call.arguments)).then(
        (content) => ({ content }),
        (error) => ({ content: "", error: error.message }),
      );
      this.agent.addMessage({ id: crypto.randomUUID(), role: "tool", toolCallId: id, ...result });
      if (result.error) return void (this.isRunningCalls = false); // as CopilotKit does
    }
    this.isRunningCalls = false;
    if (!this.agent.pendingInterrupts.length) this.run();
  }

  async disconnect() {
    this.agent.abortRun();
    await this.settled();
  }

  async stop() {
    await fetch(this.stopUrl, { method: "POST", headers: this.agent.headers });
  }
}

class CopilotKitPage extends Page {
  async open(_, { gateway, runtimeUrl, threadId, headers, hasTool, isStock, transport = "rest" }) {
    const { CopilotKitCore } = await import("@copilotkit/core");
    const { z } = await import("zod");
    const handler = (args) => this.runTool(args);
    const locate = { ...LOCATE, parameters: z.object({}), handler, reconnectBehavior: "resume-pending" };
    runtimeUrl ??= (await startRuntime(gateway)).url;
    globalThis.window ??= {}; // without one, the core takes itself to be on a server and asks nothing
    this.core = new CopilotKitCore({
      runtimeUrl,
      runtimeTransport: transport,
      headers,
      tools: hasTool ? [locate] : [],
    });
    await new Promise((resolve) =>
      this.core.subscribe({
        onAgentsChanged: () => void (this.core.getAgent("default") && resolve()),
        onError: ({ error, code }) => void (/run_error_event|tool_handler/.test(code) || this.fail(`${error}`)),
      }),
    );
    this.watch(this.core.getAgent("default"));
    this.agent.threadId = threadId;
    if (!isStock) this.agent.subscribe((await entryPoint("@ag-ui/client")).finishCallsOnUnload);
  }

  connect() {
    this.start(this.core.connectAgent({ agent: this.agent }));
  }

  run(resume) {
    this.start(this.core.runAgent({ agent: this.agent, resume }));
  }

  disconnect() {
    return this.agent.detachActiveRun();
  }

  stop() {
    this.core.stopAgent({ agent: this.agent });
  }
}

const servers = new Set();

/** Serve a `fetch` handler on a free port. */
export async function serve(handler) {
  const { createCopilotNodeHandler } = await import("@copilotkit/runtime/v2/node");
  const server = createServer(createCopilotNodeHandler(handler)).listen(0, "127.0.0.1");
  servers.add(server);
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}/api/copilotkit`, close: () => close(server) };
}

function close(server) {
  servers.delete(server);
  server.close().closeAllConnections();
}

export const closeServers = () => servers.forEach(close);

/** Start a runtime that shares nothing with any other. `runner` has the options of its `RunwireRunner`. */
export async function startRuntime(gateway, { runner: options, agent, hasRunner = true, isWrapped = true, ...rest } = {}) {
  const { CopilotRuntime, createCopilotRuntimeHandler } = await import("@copilotkit/runtime/v2");
  const { HttpAgent } = await import("@ag-ui/client");
  const { RunwireRunner } = await import(new URL("copilotkit.js", CLIENT));
  const runner = new RunwireRunner({ url: gateway, ...options });
  const agents = { default: new HttpAgent({ url: `${gateway}/ag-ui/helper`, ...agent }) };
  const runtime = new CopilotRuntime({ agents, runner: hasRunner ? runner : undefined, ...rest });
  const handler = createCopilotRuntimeHandler({ runtime, basePath: "/api/copilotkit" });
  return { runner, ...(await serve(isWrapped ? runner.wrap(handler) : handler)) };
}

/** Start the runtime of CopilotKit's first API, as a route of Next.js has it. */
export async function startFirstRuntime(gateway, options) {
  const { CopilotRuntime, copilotRuntimeNextJSAppRouterEndpoint } = await import("@copilotkit/runtime");
  const { HttpAgent } = await import("@ag-ui/client");
  const { RunwireRunner } = await import(new URL("copilotkit.js", CLIENT));
  const runner = new RunwireRunner({ url: gateway, ...options });
  const agents = { default: new HttpAgent({ url: `${gateway}/ag-ui/helper` }) };
  const runtime = new CopilotRuntime({ agents, runner });
  const { handleRequest } = copilotRuntimeNextJSAppRouterEndpoint({ runtime, endpoint: "/api/copilotkit" });
  return serve(runner.wrap(handleRequest));
}

/** Open a page on the package `name`. Unless it `isStock`, it has runwire's additions and loads its thread. */
export async function open(name, options) {
  const page = name === "@copilotkit/core" ? new CopilotKitPage() : new AgUiPage();
  await page.open(name, { threadId: "chat", hasTool: true, ...options });
  if (!options.isStock) page.connect();
  return page;
}
