// The cards of the questions that a run, or a run below it, needs a person to answer.
// A card never takes the keyboard focus, because the person may be typing a message.

/** @import { ChildState, Question, Run, RunState, View } from "../../client/index.js" */
import { focusComposer, isSubmitKey, withFieldValue } from "../base/dom.js";
import { asText } from "../base/formatting.js";
import { usePage } from "../base/page-context.js";
import { html, useMemo, useState } from "../base/preact.js";
import { RunLink } from "../components/buttons.js";
import { Isolated } from "../components/isolated.js";
import { AllowedTools } from "./allowed-tools.js";
import { useAnsweredElsewhere } from "./answered-elsewhere.js";
import { ApprovalForm } from "./approval.js";
import { GuardedButton, useCardsSteady } from "./click-guard.js";
import { QuestionData } from "./question-data.js";

/**
 * The body of the card of a question that is no approval: a button for each choice, or else a field for a text.
 * @param {{question: Question, steady: boolean, answer: (value: unknown) => Promise<void>}} props
 */
function AnswerForm({ question: { choices, data }, steady, answer }) {
  const { tryAction } = usePage();
  const [text, setText] = useState("");
  const submit = (/** @type {unknown} */ value) => tryAction(answer(value));
  /** @param {unknown} choice */
  const drawChoice = (choice) =>
    html`<${GuardedButton} steady=${steady} onClick=${() => submit(choice)}>${asText(choice)}<//>`;
  const textControls = html`
    <input aria-label="Your answer" placeholder="Your answer" value=${text} onInput=${withFieldValue(setText)}
      onKeyDown=${(/** @type {KeyboardEvent} */ event) => isSubmitKey(event) && submit(text)} />
    <${GuardedButton} steady=${steady} class="primary" onClick=${() => submit(text)}>Answer<//>
  `;
  return html`
    <${Isolated} as=${QuestionData} data=${data} />
    <div class="controls">${choices ? choices.map(drawChoice) : textControls}</div>
  `;
}

/**
 * Words for the sub-agent that asks a question: a direct child's name, or else the child below which the asker is.
 * @param {Question} question
 * @param {readonly ChildState[]} subAgents
 */
function describeAsker({ run_id }, subAgents) {
  // The id of a run below a child is the child's id, a 0, and more.
  const child = subAgents.find((candidate) => `${run_id}0`.startsWith(`${candidate.run_id}0`));
  if (!child) return "a sub-agent";
  return child.run_id === run_id ? child.name : `a sub-agent below ${child.name}`;
}

/**
 * One question's card: its prompt, which sub-agent asks it if one does, and the form that answers it once.
 * @param {object} props
 * @param {Run} props.run
 * @param {Question} props.question
 * @param {string} props.asker
 * @param {boolean} props.steady Whether the card has been in its place for long enough to take clicks.
 * @param {Set<string>} props.answeredHere The ids of the questions that this page has answered, or is answering.
 */
function QuestionCard({ run, question, asker, steady, answeredHere }) {
  const { id, call, prompt, run_id } = question;
  /**
   * @param {unknown} value
   * @param {Parameters<Run["answer"]>[2]} [options]
   */
  const answer = async (value, options) => {
    if (answeredHere.has(id)) return;
    answeredHere.add(id);
    try {
      await run.answer(id, value, options);
    } catch (error) {
      answeredHere.delete(id);
      throw error;
    }
    focusComposer();
  };
  return html`<div class="question" role="group" aria-label=${call ? `Approval of ${call.name}` : "Question"}>
    <p>
      <strong>${prompt}</strong>
      ${run_id !== run.id && html`<${RunLink} runId=${run_id}>Asked by ${asker}<//>`}
    </p>
    <${call ? ApprovalForm : AnswerForm} ...${{ question, steady, answer }} />
  </div>`;
}

/**
 * A card for each open question, after the tools that are always allowed and any notice of an answer from elsewhere.
 * @param {object} props
 * @param {Run} props.run
 * @param {View<RunState | null>} props.view
 * @param {readonly Question[]} props.questions
 * @param {readonly string[]} props.allowedTools
 * @param {readonly ChildState[]} props.subAgents
 */
export function Questions({ run, view, questions, allowedTools, subAgents }) {
  const answeredHere = useMemo(() => new Set(), [run]);
  const steady = useCardsSteady(questions, allowedTools);
  const notice = useAnsweredElsewhere(view, answeredHere);
  /** @param {Question} question */
  const drawCard = (question) =>
    html`<${Isolated} key=${question.id} as=${QuestionCard} asker=${describeAsker(question, subAgents)}
      ...${{ run, question, steady, answeredHere }} />`;
  return html`
    <${AllowedTools} run=${run} tools=${allowedTools} />
    ${notice && html`<p class="panel" role="alert">${notice}</p>`}
    ${questions.map(drawCard)}
  `;
}
