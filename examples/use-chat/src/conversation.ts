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

async function runTool(name: string, input: unknown) {
  try {
    if (!Object.hasOwn(tools, name)) throw new Error("This page has no such tool.");
    return { output: await tools[name](input) };
  } catch (error) {
    return { state: "output-error" as const, errorText: String(error) };
  }
}

const lastCalls = (messages: UIMessage[]) => messages.at(-1)?.parts.filter(isToolUIPart) ?? [];
const isOpen = (messages: UIMessage[], id: string) =>
  lastCalls(messages).some((call) => call.toolCallId === id && call.state === "input-available");

function createChat({ transport, id }: Connection) {
  const chat: Chat<UIMessage> = new Chat({
    id,
    transport,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
    onToolCall({ toolCall: { toolName: tool, toolCallId, input } }) {
      runTool(tool, input).then((result) => {
        if (isOpen(chat.messages, toolCallId)) chat.addToolOutput({ tool, toolCallId, ...result });
      });
    },
  });
  return chat;
}

export function useConversation(connection: Connection, report: (failure: Error) => void) {
  const { client, transport, id } = connection;
  const [chat] = useState(() => createChat(connection));
  const { messages, status } = useChat({ chat });

  // `useChat` hears nothing between its requests. This view tells when the run has changed, as by another window.
  const { state, live, error } = useRun(client, id);
  const [caughtUpTo, setCaughtUpTo] = useState<RunState>();
  const isCatchingUp = useRef(false);
  const isReading = () => chat.status === "submitted" || chat.status === "streaming";

  async function catchUp(state: RunState): Promise<void> {
    const shown = chat.messages;
    const stored = await transport.loadMessages(id);
    const runsTool = lastCalls(shown).some((call) => call.providerExecuted === false && isOpen(stored, call.toolCallId));
    if (runsTool || isReading()) return; // the page knows more than what is stored
    if (chat.messages !== shown) return catchUp(state);
    chat.messages = stored;
    if (state.activity !== "idle") await chat.resumeStream();
  }

  useEffect(() => {
    if (!live || !state || state === caughtUpTo || isCatchingUp.current || isReading()) return;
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
    const messageId = chat.generateId();
    await chat.sendMessage({ id: messageId, parts: [{ type: "text", text }] });
    if (chat.lastMessage?.id !== messageId || !(chat.error instanceof RunwireError)) return;
    chat.messages = chat.messages.slice(0, -1);
    setCaughtUpTo(undefined);
    throw chat.error;
  }

  const sending = status === "submitted" && messages.at(-1)?.role === "user";
  return { messages, sending, send, state, live, error };
}
