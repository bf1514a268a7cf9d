import { useEffect, useState } from "react";
import type { Client, Part, Question } from "runwire";

type Props = { client: Client; question: Question; report: (failure: Error) => void };

/** An open question or approval. It goes when any screen answers it, and at a stop or a new message. */
export function QuestionCard({ client, question, report }: Props) {
  const run = client.run(question.run_id);
  const answer = (value: unknown) => run.answer(question.id, value).catch(report);

  // A view shortens large arguments, and nobody should approve what they have not seen.
  const [call, setCall] = useState<Part | null>(question.call?.dropped_chars ? null : question.call);
  useEffect(() => {
    if (question.call?.dropped_chars) run.message(question.call.id!).then(({ parts }) => setCall(parts[0]), report);
  }, [question.call]);

  return (
    // The second half of a double click must not answer the question that has taken this one's place.
    <fieldset onClickCapture={(event) => event.detail > 1 && event.stopPropagation()}>
      <legend>{question.prompt}</legend>
      {question.call ? (
        <>
          <pre>{call?.type === "tool_call" ? JSON.stringify(call.arguments, null, 2) : "Loading…"}</pre>
          <button disabled={!call} onClick={() => answer(true)}>
            Allow
          </button>
          <button onClick={() => answer(false)}>Deny</button>
        </>
      ) : question.choices ? (
        question.choices.map((choice, index) => (
          <button key={index} onClick={() => answer(choice)}>
            {typeof choice === "string" ? choice : JSON.stringify(choice)}
          </button>
        ))
      ) : (
        <form onSubmit={(event) => (event.preventDefault(), answer(new FormData(event.target).get("answer")))}>
          <input name="answer" aria-label="Answer" required />
          <button>Answer</button>
        </form>
      )}
    </fieldset>
  );
}
