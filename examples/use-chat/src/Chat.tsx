import { useState, type SubmitEvent } from "react";
import { useConversation, type Connection } from "./conversation";
import { openQuestions, QuestionCard } from "./QuestionCard";
import { SignIn } from "./SignIn";
import { Transcript } from "./Transcript";

export function Chat(connection: Connection) {
  const { transport, id } = connection;
  const [draft, setDraft] = useState("");
  const [problem, setProblem] = useState("");
  const report = (failure: Error) => setProblem(failure.message);
  const { messages, sending, send, state, live, error } = useConversation(connection, report);
  const questions = openQuestions(messages, state);
  const working = state && (state.activity !== "idle" || state.live_below > 0);
  const status = state?.questions.length ? "Waiting for you" : working || sending ? "Working…" : "Ready";

  function submit(event: SubmitEvent) {
    event.preventDefault();
    setDraft("");
    setProblem("");
    send(draft).catch((failure) => {
      setDraft((typedSince) => `${draft} ${typedSince}`.trim());
      setProblem(`Not sent. ${failure.message}`);
    });
  }

  // The view of a deleted run has ended, and would not show what a new message starts.
  if (error?.code === "not_found") {
    return (
      <main>
        <p role="alert">{error.message}</p>
        <button onClick={() => location.reload()}>Start again</button>
      </main>
    );
  }

  return (
    <main>
      <header>
        <h1>{state?.agents.join(", ")}</h1>
      </header>
      <section>
        <Transcript messages={messages} sending={sending} />
      </section>
      {questions.map((question) => (
        <QuestionCard
          key={question.id}
          question={question}
          answer={(value) => transport.answer(id, question.id, value).catch(report)}
        />
      ))}
      <p role="status">{live && state ? status : "Connecting…"}</p>
      <p role="alert">{error?.message ?? problem}</p>
      {error?.code === "unauthorized" && <SignIn />}
      <form onSubmit={submit}>
        <input aria-label="Message" required autoFocus value={draft} onChange={(event) => setDraft(event.target.value)} />
        <button disabled={sending}>Send</button>
        <button type="button" disabled={!working} onClick={() => transport.stop(id).catch(report)}>
          Stop
        </button>
      </form>
    </main>
  );
}
