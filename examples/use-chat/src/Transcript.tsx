import { getToolName, isToolUIPart, type UIMessage } from "ai";
import type { Ending } from "runwire";

export function Transcript({ messages, sending }: { messages: UIMessage[]; sending: boolean }) {
  return (
    <ol>
      {messages.map((message) => {
        const className = sending && message === messages.at(-1) ? "user sending" : message.role;
        return message.parts.map((part, index) => <Rows key={`${message.id} ${index}`} {...{ part, className }} />);
      })}
    </ol>
  );
}

function Rows({ part, className }: { part: UIMessage["parts"][number]; className: string }) {
  if (part.type === "text") return <li className={className}>{part.text}</li>;
  if (part.type === "data-runwire.ending") return <EndingRow ending={part.data as Ending} />;
  if (!isToolUIPart(part)) return null;
  return (
    <>
      <li className="tool">
        {getToolName(part)} {JSON.stringify(part.input)}
      </li>
      {part.state === "output-available" && (
        <li className="tool">{typeof part.output === "string" ? part.output : JSON.stringify(part.output)}</li>
      )}
      {part.state === "output-error" && <li className="tool">{part.errorText}</li>}
      {part.state === "output-denied" && <li className="tool">Denied.</li>}
    </>
  );
}

function EndingRow({ ending }: { ending: Ending }) {
  if (ending.state === "failed") return <li className="failure">Failed: {ending.error ?? ending.reason}</li>;
  return <li className="note">{ending.state === "stopped" ? "Stopped." : "Cut short by the model's token limit."}</li>;
}
