// Each front end's own client behind the same few calls. A new instance is a page that has just loaded.
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, getToolName, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { RunwireAgent } from "../../clients/runwire_web/client/ag-ui.js";

const PATIENCE_MS = 30_000;

class Page {
  requests = [];
  errors = [];
  changed = () => {};

  start(request) {
    this.requests.push(request.catch((error) => this.fail(error)));
  }

  fail(error) {
    this.errors.push(error);
    this.changed();
  }

  /** The messages that show anything, each as its id and its lines. */
  shown() {
    if (this.errors.length) throw this.errors[0];
    return this.messages().filter(([, lines]) => lines.length);
  }

  async until(...last) {
    const deadline = Date.now() + PATIENCE_MS;
    const lines = () => this.shown().flatMap(([, lines]) => lines);
    while (String(lines().slice(-last.length)) !== String(last)) {
      if (Date.now() >= deadline) throw new Error(`Waited for ${last} in ${JSON.stringify(lines())}`);
      await new Promise((resolve) => {
        this.changed = resolve;
        setTimeout(resolve, deadline - Date.now()).unref();
      });
    }
  }

  async settled() {
    await Promise.all(this.requests.splice(0));
    return this.shown();
  }
}

class AiSdk extends Page {
  async load(gateway, id) {
    const api = `${gateway}/ai-sdk/helper`;
    this.chat = new Chat({
      id,
      messages: await (await fetch(`${api}/${id}/messages`)).json(),
      transport: new DefaultChatTransport({ api }),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
      onError: (error) => this.fail(error),
      onFinish: () => this.finished?.(),
    });
    this.chat["~registerMessagesCallback"](() => this.changed());
    this.start(this.chat.resumeStream());
  }

  send(text) {
    this.start(this.chat.sendMessage({ text }));
  }

  answer(approved) {
    const { id } = this.chat.lastMessage.parts.find((part) => part.state === "approval-requested").approval;
    this.start(new Promise((resolve) => (this.finished = resolve))); // the client itself makes the request
    this.start(this.chat.addToolApprovalResponse({ id, approved }));
  }

  disconnect() {
    return this.chat.stop();
  }

  messages() {
    const linesOf = (role, part) => {
      if (part.type === "text") return part.text ? [`${role}: ${part.text}`] : [];
      if (!isToolUIPart(part)) return [];
      const outcome = {
        "approval-requested": ["approval?"],
        "output-available": [result(part.output)],
        "output-error": [result(part.errorText)],
        "output-denied": [result("denied")],
      };
      return [call(getToolName(part), part.input), ...(outcome[part.state] ?? [])];
    };
    return this.chat.messages.map(({ id, role, parts }) => [id, parts.flatMap((part) => linesOf(role, part))]);
  }
}

class AgUi extends Page {
  async load(gateway, threadId) {
    this.agent = new RunwireAgent({ url: `${gateway}/ag-ui/helper`, threadId });
    this.agent.subscribe({
      onMessagesChanged: () => this.changed(),
      onRunErrorEvent: ({ event }) => void (event.code === "abort" || this.fail(new Error(event.message))),
    });
    this.start(this.agent.connectAgent());
  }

  async send(content) {
    if (this.agent.isRunning) await this.disconnect(); // it follows one run at a time
    this.agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    this.start(this.agent.runAgent());
  }

  answer(approved) {
    const reply = ({ id }) => ({ interruptId: id, status: "resolved", payload: { approved } });
    this.start(this.agent.runAgent({ resume: this.agent.pendingInterrupts.map(reply) }));
  }

  async disconnect() {
    this.agent.abortRun();
    await this.settled();
  }

  messages() {
    const asked = this.agent.pendingInterrupts.map(({ toolCallId }) => toolCallId);
    const callLines = ({ id, function: { name, arguments: json } }) => [
      call(name, this.agent.isRunning ? json : JSON.parse(json)), // until then it may be a fragment
      ...(asked.includes(id) ? ["approval?"] : []),
    ];
    return this.agent.messages.map(({ id, role, content, toolCalls = [] }) => [
      id,
      role === "tool"
        ? [result(content)]
        : [...(content ? [`${role}: ${content}`] : []), ...toolCalls.flatMap(callLines)],
    ]);
  }
}

const call = (name, input) => `call: ${name} ${JSON.stringify(input)}`;
const result = (output) => `result: ${typeof output === "string" ? output : JSON.stringify(output)}`;

export async function load(frontEnd, gateway, id) {
  const page = new { ai_sdk: AiSdk, ag_ui: AgUi }[frontEnd]();
  await page.load(gateway, id);
  return page;
}
