// Pages that use one version of the AI SDK, with its own `AbstractChat`. A new page is one that has just loaded.

const PATIENCE_MS = 20_000;

/** Keeps a chat's messages as React's `useChat` does. */
class State {
  status = "ready";
  error = undefined;

  constructor(messages, changed) {
    this.messages = messages;
    return new Proxy(this, { set: (state, name, value) => Reflect.set(state, name, value) && (changed(), true) });
  }

  pushMessage(message) {
    this.messages = this.messages.concat(message);
  }

  replaceMessage(index, message) {
    this.messages = this.messages.with(index, this.snapshot(message));
  }

  snapshot(value) {
    return structuredClone(value);
  }
}

/** The body of the SDK's guides to storing chats. */
const onlyLast = ({ id, messages }) => ({ body: { id, message: messages.at(-1) } });

class Page {
  /** The calls that `onToolCall` got, the parts that `onData` got, and the errors that `onError` got. */
  ran = [];
  data = [];
  errors = [];
  posts = 0;
  /** What `onToolCall` gives at once, by the tool's name. */
  outputs = {};
  /** If set, it is given the body of each stream, and gives the body that the page gets. */
  tamper = undefined;
  /** Whether it has made a request while another had no reply yet. */
  hasOverlapped = false;
  #unanswered = 0;
  #waiting = [];
  #connections = new Set();

  /** `kind` is `stock`, for `DefaultChatTransport` set up as the docs say, `bare` for one with no setting, or `runwire`. */
  async load(sdk, version, kind, api, id, options) {
    this.sdk = sdk;
    const fetch = (url, init) => this.#fetch(url, init);
    if (options.onlyLast) options.prepareSendMessagesRequest = onlyLast;
    let messages;
    if (kind === "runwire") {
      this.transport = new sdk.RunwireTransport({ api, fetch, ...options });
      messages = await this.transport.loadMessages(id);
    } else if (kind === "bare" || version.startsWith("7.1.")) {
      messages = await (await fetch(`${api}/${id}/messages`)).json();
      this.transport = new sdk.DefaultChatTransport({ api, fetch, ...options });
    } else {
      ({ messages, transport: this.transport } = await sdk.chatOptions(api, id, version));
      Object.assign(this.transport, { fetch }, options);
    }
    const { lastAssistantMessageIsCompleteWithToolCalls: hasResults } = sdk;
    const { lastAssistantMessageIsCompleteWithApprovalResponses: hasApprovals } = sdk;
    this.chat = new sdk.AbstractChat({
      id,
      state: new State(messages, () => this.#waiting.splice(0).forEach((wake) => setImmediate(wake))),
      transport: this.transport,
      sendAutomaticallyWhen: (chat) => !this.isGone && (hasResults(chat) || Boolean(hasApprovals?.(chat))),
      onError: (error) => this.errors.push(error.message),
      onData: (part) => this.data.push(structuredClone(part)),
      onToolCall: ({ toolCall: { toolName, input } }) => {
        this.ran.push([toolName, input]);
        if (toolName in this.outputs) this.give(toolName, this.outputs[toolName]);
      },
    });
    return this;
  }

  async #fetch(url, init) {
    if (init?.method === "POST") this.posts++;
    if (this.isOffline) throw new TypeError("fetch failed");
    const connection = new AbortController();
    this.#connections.add(connection);
    init?.signal?.addEventListener("abort", () => connection.abort());
    if (this.#unanswered++) this.hasOverlapped = true;
    const response = await fetch(url, { ...init, signal: connection.signal }).finally(() => this.#unanswered--);
    const isStream = response.headers.get("content-type")?.startsWith("text/event-stream");
    return this.tamper && isStream ? new Response(this.tamper(response.body), response) : response;
  }

  /** Break the page's connections, and refuse new ones until `isOffline` is cleared. */
  goOffline() {
    this.isOffline = true;
    for (const connection of this.#connections) connection.abort(new TypeError("terminated"));
  }

  send(message, options) {
    void this.chat.sendMessage(typeof message === "string" ? { text: message } : message, options);
  }

  part(type) {
    return this.chat.messages.flatMap(({ parts }) => parts).findLast((part) => part.type === type);
  }

  give(tool, output) {
    void this.chat.addToolOutput({ tool, toolCallId: this.part(`tool-${tool}`).toolCallId, output });
  }

  /** Version 5 has no approvals, and gets a question. */
  async approve(tool, approved) {
    const { approval, toolCallId } = this.part(`tool-${tool}`);
    if (approval) return this.chat.addToolApprovalResponse({ id: approval.id, approved });
    const { id } = this.chat.lastMessage.parts.find((part) => part.data?.call?.id === toolCallId);
    await new this.sdk.RunwireTransport({ api: this.api }).answer(this.chat.id, id, approved);
  }

  /** A line for each part that shows anything, and then the status unless that is `ready`. */
  lines() {
    const status = { ready: [], error: [`error: ${this.chat.error?.message}`] }[this.chat.status] ?? ["..."];
    const messages = this.sdk.withoutRetracted(this.chat.messages);
    return [...messages.flatMap(({ role, parts }) => parts.flatMap((part) => linesOf(role, part, parts))), ...status];
  }

  /** Wait until the page shows just these lines. In them, `*` stands for any text. */
  async shows(expected) {
    const escaped = (text) => text.replace(/[^\w *]/g, "\\$&").replaceAll("*", ".*");
    const pattern = new RegExp(`^${expected.map(escaped).join("\n")}$`);
    await this.until(() => pattern.test(this.lines().join("\n")), JSON.stringify(expected));
  }

  /** Wait until `find` gives something, and give that. */
  async until(find, wanted = find) {
    const deadline = Date.now() + PATIENCE_MS;
    while (!find()) {
      if (Date.now() >= deadline) throw new Error(`Waited for ${wanted} in ${JSON.stringify(this.lines())}`);
      await new Promise((resolve) => {
        this.#waiting.push(resolve);
        setTimeout(resolve, deadline - Date.now()).unref();
      });
    }
    return find();
  }
}

function linesOf(role, part, parts) {
  const { type, state, data } = part;
  if (type === "step-start") return [];
  if (type === "text") return [role === "user" ? `> ${part.text}` : part.text];
  if (type === "data-runwire.question") return data.open && !parts.some(isCallOf(data)) ? [`${data.prompt}`] : [];
  if (type === "data-runwire.ending") return [`[${data.state} ${data.reason}]`];
  if (!part.toolCallId) return [`${type} ${JSON.stringify(data ?? part.text ?? part.url)}`];
  const isAsked = parts.some((each) => each.data?.open && each.data.call?.id === part.toolCallId);
  const outcome = {
    "input-streaming": " being written",
    "approval-requested": " allow?",
    "output-available": ` = ${JSON.stringify(part.output)}`,
    "output-error": ` ! ${part.errorText}`,
    "output-denied": " ! The user denied this call.",
  };
  return [`${type.slice(5)}(${JSON.stringify(part.input)})${outcome[state] ?? (isAsked ? " allow?" : "")}`];
}

const isCallOf = (question) => (part) => question.call && part.toolCallId === question.call.id;

/** A `tamper` that ends each body in the middle of an event. Each body is a little longer than the last. */
export function breaking() {
  let bytes = 0;
  return (body) => {
    let left = (bytes += 61);
    const transform = (chunk, output) => {
      output.enqueue(chunk.subarray(0, left));
      if ((left -= chunk.length) <= 0) output.terminate();
    };
    return body.pipeThrough(new TransformStream({ transform }));
  };
}

/** `entry` is a module that exports one version of the AI SDK, with `runwire/ai-sdk` built on it. */
export async function load({ entry, version, kind, api, id, options }) {
  return Object.assign(await new Page().load(await import(entry), version, kind, api, id, options), { api });
}
