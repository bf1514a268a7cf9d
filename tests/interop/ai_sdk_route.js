// Stock routes of the AI SDK, on each version that is tested, with a mock model that the user's text steers.
// `node ai_sdk_route.js` prints `ready <address>`, and serves until its input closes.
//
//   POST /<package>/chat     streamText(...).toUIMessageStreamResponse()
//   POST /<package>/stream   createUIMessageStream, which writes the body's `write` and then merges streamText
//   POST /<package>/agent    createAgentUIStreamResponse, or an Agent's `respond` on 5
//   POST /release            lets every held answer go on
//   POST /aborted            answers once no answer is held, with how many have had their request's signal fire
//   POST /seen               gives and forgets the bodies, the model's prompts and the tools that ran
//   POST /check              validates and converts `messages` on every version, and gives the failures
import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";

const PACKAGES = { "ai-5-old": 5, "ai-5": 5, "ai-6-old": 6, "ai-6": 6, "ai-7-old": 7, ai: 7 };
globalThis.AI_SDK_LOG_WARNINGS = false;

let seen = { bodies: [], prompts: [], ran: [] };
const held = new Set();
const events = new EventTarget();
let abortedCount = 0;
let callCount = 0;

// The model

const text = (...deltas) => [
  { type: "text-start", id: "t" },
  ...deltas.map((delta) => (typeof delta === "string" ? { type: "text-delta", id: "t", delta } : delta)),
  { type: "text-end", id: "t" },
];

function call(toolName, values) {
  const id = `call_${++callCount}`;
  const input = JSON.stringify(values);
  return [
    { type: "tool-input-start", id, toolName },
    ...[input.slice(0, 5), input.slice(5)].map((delta) => ({ type: "tool-input-delta", id, delta })),
    { type: "tool-input-end", id },
    { type: "tool-call", toolCallId: id, toolName, input },
  ];
}

const CALLS = {
  weather: () => call("weather", { city: "Oslo" }), // the route runs it
  approve: () => call("deploy", { target: "production" }), // it needs an approval, from version 6 on
  locate: () => call("locate", { precise: true }), // it has no `execute`
};

const textOf = (message) => message.content.map((part) => part.text ?? "").join("");

/**
 * The parts of the model's response. The user's text is `hold`, `recall`, some of the words in `CALLS`, the
 * JSON of the parts themselves, or anything else to have it said back. Results are said back too.
 */
function respondTo(prompt) {
  const last = prompt.at(-1);
  if (last.role === "tool") {
    const results = last.content.filter((part) => part.type === "tool-result");
    const said = results.map(({ toolName, output }) => `${toolName}: ${output.reason ?? output.value}`);
    return text(said.join(", "));
  }
  const said = textOf(last);
  if (said === "hold") return text("Before. ", { type: "hold" }, "After.");
  if (said === "recall") return text(`I saw: ${prompt.slice(0, -1).map(textOf).filter(Boolean).join(" | ")}`);
  if (said.startsWith("[{")) return JSON.parse(said);
  const words = said.split(" ");
  if (words.every((word) => Object.hasOwn(CALLS, word))) return words.flatMap((word) => CALLS[word]());
  return text("You said: ", said);
}

/** Wait for `/release`, or fail as a provider does if the request's signal fires. */
function hold(signal) {
  return new Promise((resolve, reject) => {
    held.add(resolve);
    signal?.addEventListener("abort", () => {
      if (!held.delete(resolve)) return;
      abortedCount++;
      events.dispatchEvent(new Event("abort"));
      reject(signal.reason);
    });
  });
}

function finish(major, reason) {
  if (major === 5) return { type: "finish", finishReason: reason, usage: {} };
  return { type: "finish", finishReason: { unified: reason }, usage: { inputTokens: {}, outputTokens: {} } };
}

async function mockModel(name, major) {
  async function doStream({ prompt, abortSignal }) {
    seen.prompts.push(prompt);
    const parts = respondTo(prompt);
    const usual = parts.some((part) => part.type === "tool-call") ? "tool-calls" : "stop";
    const released = parts.some((part) => part.type === "hold") && hold(abortSignal);
    async function* stream() {
      for (const part of parts) {
        if (part.type === "hold") await released;
        else if (part.type !== "finish") yield part;
      }
      yield finish(major, parts.find((part) => part.type === "finish")?.reason ?? usual);
    }
    if (released) released.catch(() => {});
    return { stream: ReadableStream.from(stream()) };
  }
  // The oldest version's mock cannot be imported without msw and vitest.
  if (name === "ai-5-old") return { specificationVersion: "v2", supportedUrls: {}, doStream };
  return new (await import(`${name}/test`))[`MockLanguageModelV${major - 3}`]({ doStream });
}

// The routes

function toolsOf({ tool, dynamicTool, jsonSchema }) {
  const taking = (field) => ({
    inputSchema: jsonSchema(
      { type: "object", required: [field] },
      { validate: (value) => (value?.[field] ? { success: true, value } : { error: new Error(`No ${field}`) }) },
    ),
  });
  const running = (name, execute) => (input) => (seen.ran.push(name), execute(input));
  return {
    weather: tool({ ...taking("city"), execute: running("weather", ({ city }) => `Sunny in ${city}`) }),
    deploy: tool({
      ...taking("target"),
      needsApproval: true,
      execute: running("deploy", ({ target }) => `Deployed to ${target}`),
    }),
    locate: tool(taking("precise")),
    lookUp: dynamicTool({ ...taking("word"), execute: () => "Found" }),
    crash: tool({ ...taking("why"), execute: ({ why }) => Promise.reject(new Error(why)) }),
    migrate: tool({
      ...taking("to"),
      needsApproval: ({ to }) => to === "production",
      execute: async function* (_, { abortSignal }) {
        seen.ran.push("migrate");
        const released = hold(abortSignal);
        released.catch(() => {});
        yield "Half";
        await released;
        yield "Migrated";
      },
    }),
  };
}

async function load(name) {
  const ai = await import(name);
  const tools = toolsOf(ai);
  const settings = {
    model: await mockModel(name, PACKAGES[name]),
    tools,
    stopWhen: ai.stepCountIs(5),
    experimental_toolApprovalSecret: "signs each request for an approval",
    toolApproval: { lookUp: ({ word }) => ({ yes: "approved", no: { type: "denied", reason: "Policy" } })[word] },
    onError() {},
  };
  const convert = async (messages) => ai.convertToModelMessages(await ai.validateUIMessages({ messages, tools }));
  const streamText = async (request, messages) =>
    ai.streamText({ ...settings, messages: await convert(messages), abortSignal: request.signal });
  return {
    convert,
    async chat(request) {
      const { messages } = await request.json();
      const result = await streamText(request, messages);
      return result.toUIMessageStreamResponse({ sendSources: true, onError: (error) => error.message ?? error });
    },
    async stream(request) {
      const { messages, write = [] } = await request.json();
      const stream = ai.createUIMessageStream({
        originalMessages: messages,
        async execute({ writer }) {
          for (const chunk of write) writer.write(chunk);
          writer.merge((await streamText(request, messages)).toUIMessageStream());
        },
      });
      return ai.createUIMessageStreamResponse({ stream });
    },
    async agent(request) {
      const { messages } = await request.json();
      if (!ai.ToolLoopAgent) return new ai.Experimental_Agent(settings).respond({ messages });
      const agent = new ai.ToolLoopAgent(settings);
      return ai.createAgentUIStreamResponse({ agent, uiMessages: messages, abortSignal: request.signal });
    },
  };
}

const loaded = {};
const routesOf = (name) => (loaded[name] ??= load(name));

// What a test calls

const controls = {
  release() {
    for (const resolve of held) resolve();
    held.clear();
  },
  async aborted() {
    while (held.size) await once(events, "abort");
    return abortedCount;
  },
  seen() {
    const all = seen;
    seen = { bodies: [], prompts: [], ran: [] };
    return all;
  },
  async check({ messages }) {
    const failures = {};
    for (const name of Object.keys(PACKAGES)) {
      await (await routesOf(name)).convert(messages).catch((error) => (failures[name] = error.message));
    }
    return failures;
  },
};

/** Call a route as Next.js does: with a `Request` whose signal fires when the caller hangs up. */
async function serve(incoming, outgoing) {
  const [, name, route] = incoming.url.split("/");
  const body = Buffer.concat(await incoming.toArray()).toString() || "{}";
  if (!route) return outgoing.end(JSON.stringify((await controls[name](JSON.parse(body))) ?? null));
  seen.bodies.push(JSON.parse(body));
  const hangUp = new AbortController();
  outgoing.on("close", () => outgoing.writableFinished || hangUp.abort());
  const options = { method: "POST", headers: incoming.headers, body, signal: hangUp.signal };
  const request = new Request(`http://127.0.0.1${incoming.url}`, options);
  const response = await (await routesOf(name))[route](request);
  outgoing.writeHead(response.status, Object.fromEntries(response.headers));
  await pipeline(Readable.fromWeb(response.body), outgoing).catch(() => {});
  return request; // its signal follows ours only while it lives
}

const server = createServer((incoming, outgoing) =>
  serve(incoming, outgoing).catch((error) => outgoing.writeHead(500).end(String(error))),
);
server.listen(0, "127.0.0.1", () => console.log(`ready http://127.0.0.1:${server.address().port}`));
process.on("unhandledRejection", (error) => console.error(error)); // as Next.js does
process.stdin.on("end", () => process.exit()).resume();
