import { getToolName, isToolUIPart, type UIMessage } from "ai";
import type { Question, RunState } from "runwire";

type Asked = { id: string; prompt: string; choices?: Question["choices"]; call: { arguments: unknown } | null };

/**
 * The answer's questions and approvals that the run still has open. One goes when any screen answers it, and at a
 * stop or a new message. They are taken from the parts, because the run's state shortens large arguments.
 */
export function openQuestions(messages: UIMessage[], state: RunState | undefined) {
  const asked = messages.at(-1)?.parts.flatMap((part): Asked[] => {
    if (part.type === "data-runwire.question") return [part.data as Question];
    if (!isToolUIPart(part) || part.state !== "approval-requested") return [];
    return [{ id: part.approval.id, prompt: `Run ${getToolName(part)}?`, call: { arguments: part.input } }];
  });
  return asked?.filter(({ id }) => state?.questions.some((open) => open.id === id)) ?? [];
}

export function QuestionCard({ question, answer }: { question: Asked; answer: (value: unknown) => void }) {
  return (
    // The second half of a double click must not answer the question that has taken this one's place.
    <fieldset onClickCapture={(event) => event.detail > 1 && event.stopPropagation()}>
      <legend>{question.prompt}</legend>
      {question.call ? (
        <>
          <pre>{JSON.stringify(question.call.arguments, null, 2)}</pre>
          <button onClick={() => answer(true)}>Allow</button>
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
