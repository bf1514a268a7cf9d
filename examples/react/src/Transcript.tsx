import { Fragment, memo } from "react";
import { visibleText, type Ending, type Message, type Sending } from "runwire";

export function Transcript({ messages, sending }: { messages: readonly Message[]; sending: readonly Sending[] }) {
  // An ending is on the message that was answered. It is drawn after the last message of the answer.
  const endingAfter = (index: number) =>
    (messages[index + 1]?.role ?? "user") === "user" &&
    messages.slice(0, index + 1).findLast(({ ending, role }) => ending || role === "user")?.ending;

  return (
    <ol>
      {messages.map((message, index) => (
        <Fragment key={message.id}>
          <Row message={message} />
          <EndingRow ending={endingAfter(index) || null} />
        </Fragment>
      ))}
      {sending.map(({ id, text }) => (
        <li key={id} className="user sending">
          {text}
        </li>
      ))}
    </ol>
  );
}

// A message that did not change is the same object, so only the streaming one is drawn again.
const Row = memo(({ message }: { message: Message }) => (
  <>
    {message.text && <li className={message.role}>{visibleText(message)}</li>}
    {message.parts.map(
      (part) =>
        part.type === "tool_call" && (
          <li key={part.id} className="tool">
            {part.name} {JSON.stringify(part.arguments)}
          </li>
        ),
    )}
    {message.questions.map(
      ({ id, prompt, call_id, answered, value }) =>
        !call_id && (
          <li key={id} className="note">
            {prompt} {answered ? JSON.stringify(value) : "Not answered."}
          </li>
        ),
    )}
  </>
));

function EndingRow({ ending }: { ending: Ending | null }) {
  if (ending?.state === "failed") return <li className="failure">Failed: {ending.error ?? ending.reason}</li>;
  if (ending?.state === "stopped") return <li className="note">Stopped.</li>;
  return ending?.reason === "length" && <li className="note">Cut short by the model's token limit.</li>;
}
