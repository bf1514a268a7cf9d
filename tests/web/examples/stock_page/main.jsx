// A `useChat` page of the kind that the AI SDK's guides teach. Only `transport` is runwire's.
import { useChat } from "@ai-sdk/react";
import {
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from "ai";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { RunwireTransport } from "runwire/ai-sdk";

const query = new URLSearchParams(location.search);
const transport = new RunwireTransport({ api: query.get("api"), token: query.get("token") });

function Chat({ id, stored }) {
  const { messages, status, error, sendMessage, stop, addToolOutput, addToolApprovalResponse } = useChat({
    id,
    messages: stored,
    resume: true,
    transport,
    sendAutomaticallyWhen: (chat) =>
      lastAssistantMessageIsCompleteWithToolCalls(chat) || lastAssistantMessageIsCompleteWithApprovalResponses(chat),
    async onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName !== "locate") return;
      const response = await fetch("/location").catch(() => null);
      if (response) addToolOutput({ tool: "locate", toolCallId, output: await response.text() });
    },
  });

  function draw(part, key) {
    if (part.type === "text") return <li key={key}>{part.text}</li>;
    if (!isToolUIPart(part)) return null;
    const answer = (approved) => () => addToolApprovalResponse({ id: part.approval.id, approved });
    return (
      <li key={key}>
        {getToolName(part)} {part.state}
        {part.state === "approval-requested" && (
          <fieldset>
            {JSON.stringify(part.input)}
            <button onClick={answer(true)}>Allow</button>
            <button onClick={answer(false)}>Deny</button>
          </fieldset>
        )}
      </li>
    );
  }

  function submit(event) {
    event.preventDefault();
    sendMessage({ text: new FormData(event.target).get("text") });
  }

  return (
    <>
      <ol>{messages.map((message) => message.parts.map((part, index) => draw(part, `${message.id} ${index}`)))}</ol>
      <p role="status">{status}</p>
      <p role="alert">{error?.message}</p>
      <form onSubmit={submit}>
        <input name="text" aria-label="Message" />
      </form>
      <button onClick={stop}>Stop</button>
    </>
  );
}

const root = createRoot(document.getElementById("root"));

async function show() {
  const id = location.hash.slice(1);
  const stored = await transport.loadMessages(id);
  root.render(
    <StrictMode>
      <Chat key={id} id={id} stored={stored} />
    </StrictMode>,
  );
}

addEventListener("hashchange", show);
show();
