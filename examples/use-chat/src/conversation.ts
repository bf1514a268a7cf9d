import { Chat, useChat } from "@ai-sdk/react";
import { isToolUIPart, lastAssistantMessageIsCompleteWithToolCalls, type UIMessage } from "ai";
import { useEffect, useRef, useState } from "react";
import { RunwireError, type Client, type RunState } from "runwire";
import type { RunwireTransport } from "runwire/ai-sdk";
import { useRun } from "runwire/react";

export type Connection = { client: Client; transport: RunwireTransport; id: string };

// These run in the browser: once for each call, however many windows show the chat.
const tools: Record<string, (input: any) => unknown> = {
  get_time_zone: () => Intl.DateTimeFormat().resolvedOptions().timeZone,
};

function createChat({ transport, id }: Connection) {
  const chat: Chat<UIMessage> = new Chat({
    id,
    transport,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
    onToolCall({ toolCall: { toolName: tool, toolCallId, input } }) {
      Promise.resolve()
        .then(() => (Object.hasOwn(tools, tool) ? tools[tool](input) : Promise.reject("This page has no such tool.")))
        .then(
          (output) => chat.addToolOutput({ tool, toolCallId, output }),
          (error) => chat.addToolOutput({ tool, toolCallId, state: "output-error", errorText: String(error) }),
        );
    },
  });
  return chat;
}

/** Whether the chat is reading an answer, or running one of its tools. */
function isBusy({ status, lastMessage }: Chat<UIMessage>) {
  const calls = lastMessage?.parts.filter(isToolUIPart) ?? [];
  const runsTool = calls.some((call) => call.state === "input-available" && !call.providerExecuted);
  return status === "submitted" || status === "streaming" || runsTool;
}

export function useConversation(connection: Connection, report: (failure: Error) => void) {
  const { client, transport, id } = connection;
  const [chat] = useState(() => createChat(connection));
  const { messages, status } = useChat({ chat });

  // `useChat` hears nothing between its requests. This view tells when the run has changed, as by another window.
  const { state, live, error } = useRun(client, id);
  const [caughtUpTo, setCaughtUpTo] = useState<RunState>();
  const isCatchingUp = useRef(false);

  async function catchUp({ activity }: RunState) {
    const shown = chat.messages;
    const stored = await transport.loadMessages(id);
    if (chat.messages !== shown) return; // the user has sent meanwhile
    chat.messages = stored;
    if (activity !== "idle") await chat.resumeStream();
  }

  useEffect(() => {
    if (!live || !state || state === caughtUpTo || isCatchingUp.current || isBusy(chat)) return;
    isCatchingUp.current = true;
    catchUp(state)
      .catch(report)
      .finally(() => {
        isCatchingUp.current = false;
        setCaughtUpTo(state);
      });
  });

  /** Send a message. If it is not accepted, take it back and reject. */
  async function send(text: string) {
    const id = chat.generateId();
    await chat.sendMessage({ id, parts: [{ type: "text", text }] });
    if (chat.lastMessage?.id !== id || !(chat.error instanceof RunwireError)) return;
    chat.messages = chat.messages.slice(0, -1);
    throw chat.error;
  }

  const sending = status === "submitted" && messages.at(-1)?.role === "user";
  return { messages, sending, send, state, live, error };
}
