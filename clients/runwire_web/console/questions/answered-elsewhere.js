// Tells the reader when a question that this page showed has been answered on another screen.

/** @import { Event, Question, RunState, View } from "../../client/index.js" */
import { excerpt } from "../base/formatting.js";
import { useNotice } from "../base/hooks.js";
import { useLayoutEffect, useRef } from "../base/preact.js";

const PROMPT_CHARS = 80;

/**
 * A sentence that says how a question was closed. It is null if the question's turn ended without an answer.
 * @param {Question} question
 * @param {readonly Event[]} events The events of the step that removed the question. A snapshot's do not say how.
 */
function closingText({ id, call, prompt }, events) {
  const subject = call ? `An earlier call of ${call.name}` : `“${excerpt(prompt, PROMPT_CHARS)}”`;
  const closings = events.filter((event) => event.type === "question_closed");
  const closing = closings.find((event) => event.question_id === id);
  if (!closing) return `${subject} was answered on another screen, or withdrawn.`;
  if (!closing.answered) return null;
  const decision = closing.value ? "approved" : "denied";
  const byAuthor = closing.author ? ` by ${closing.author}` : "";
  return `${subject} was ${call ? decision : "answered"} on another screen${byAuthor}.`;
}

/**
 * Return a notice about the last question that another screen has answered, or "" if there is no recent one.
 * @param {View<RunState | null>} view
 * @param {Set<string>} answeredHere The ids of the questions that this page has answered itself.
 */
export function useAnsweredElsewhere(view, answeredHere) {
  const [notice, setNotice] = useNotice();
  const lastQuestions = useRef(view.state?.questions ?? []);
  /** @param {readonly Event[]} events */
  const onChange = (events) => {
    const questions = view.state?.questions ?? [];
    if (questions === lastQuestions.current) return;
    const openIds = new Set(questions.map(({ id }) => id));
    for (const question of lastQuestions.current) {
      if (openIds.has(question.id) || answeredHere.has(question.id)) continue;
      const text = closingText(question, events);
      if (text) setNotice(text);
    }
    lastQuestions.current = questions;
  };
  useLayoutEffect(() => view.subscribe(onChange), [view]);
  return notice;
}
