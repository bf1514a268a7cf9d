import { getToolName, isToolUIPart, type UIMessage } from "ai";
import { useState, type SubmitEvent } from "react";
import { useConversation } from "./conversation";

export function Chat({ agent, id, stored }: { agent: string; id: string; stored: UIMessage[] }) {
  const { messages, status, error, sendMessage, stop, addToolApprovalResponse } = useConversation(agent, id, stored);
  const [draft, setDraft] = useState("");

  function submit(event: SubmitEvent) {
    event.preventDefault();
    setDraft("");
    sendMessage({ text: draft });
  }

  function show(part: UIMessage["parts"][number], key: number) {
    if (part.type === "text") return part.text;
    if (!isToolUIPart(part)) return null;
    if (part.state !== "approval-requested") return `[${getToolName(part)}] `;
    const answer = (approved: boolean) => () => addToolApprovalResponse({ id: part.approval.id, approved });
    return (
      <span key={key}>
        {getToolName(part)}? <button onClick={answer(true)}>Allow</button>
        <button onClick={answer(false)}>Deny</button>
      </span>
    );
  }

  // An answer that a re-send took back stays in `messages`, with nothing in it.
  const rows = messages.filter(({ parts }) => parts.some(show));
  return (
    <main>
      <ol style={{ whiteSpace: "pre-wrap" }}>
        {rows.map(({ id, role, parts }) => (
          <li key={id}>
            {role}: {parts.map(show)}
          </li>
        ))}
      </ol>
      <p role="status">{status}</p>
      <p role="alert">{error?.message}</p>
      <form onSubmit={submit}>
        <input aria-label="Message" required value={draft} onChange={(event) => setDraft(event.target.value)} />
        <button>Send</button>
        <button type="button" onClick={stop}>
          Stop
        </button>
      </form>
    </main>
  );
}
