import { memo, useState, type SubmitEvent } from "react";
import { visibleText, type Client, type Message } from "runwire";
import { useRun } from "runwire/react";

// A message that did not change is the same object, so only the streaming one is drawn again.
const Row = memo(({ message }: { message: Message }) => (
  <li>
    {message.agent ?? message.role}: {visibleText(message)}
  </li>
));

export function Chat({ client, id }: { client: Client; id: string }) {
  const { state, sending, live, error } = useRun(client, id);
  const [draft, setDraft] = useState("");
  const [problem, setProblem] = useState("");
  const report = (failure: Error) => setProblem(failure.message);

  function submit(event: SubmitEvent) {
    event.preventDefault();
    setDraft("");
    setProblem("");
    client
      .run(id)
      .send(draft)
      .catch((failure) => {
        setDraft(draft);
        report(failure);
      });
  }

  return (
    <main>
      <ol style={{ whiteSpace: "pre-wrap" }}>
        {state?.messages.map((message) => (
          <Row key={message.id} message={message} />
        ))}
        {sending.map(({ id, text }) => (
          <li key={id}>user: {text}</li>
        ))}
      </ol>
      <p role="status">{live ? state?.activity : "connecting"}</p>
      <p role="alert">{error?.message ?? problem}</p>
      <form onSubmit={submit}>
        <input
          aria-label="Message"
          required
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        <button>Send</button>
        <button type="button" onClick={() => client.run(id).stop().catch(report)}>
          Stop
        </button>
      </form>
    </main>
  );
}
