// What a turn needs a person to answer. It never takes the keyboard: someone may be typing.
/** @import { ChildState, Question, Run, RunState, View } from "../client/index.js" */
import { AllowedTools, Approval, Details } from "./approvals.js";
import { useSession } from "./hooks.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "./preact.js";
import { isSubmit, Item, SteadyButton, typed } from "./widgets.js";
import { asText, gist } from "./words.js";

/** A click that comes sooner than this after the cards have changed was aimed at what was there before. */
const STEADY_MS = 900;
const NEWS_MS = 15_000;

/** @param {{question: Question, steady: boolean, answer: (value: unknown) => Promise<void>}} props */
function Reply({ question: { choices, data }, steady, answer }) {
  const { attempt } = useSession();
  const [text, setText] = useState("");
  const button = (/** @type {string} */ label, /** @type {unknown} */ value, kind = "") =>
    html`<${SteadyButton} steady=${steady} class=${kind} onClick=${() => attempt(answer(value))}>${label}<//>`;
  const field = html`<input aria-label="Your answer" placeholder="Your answer" value=${text} onInput=${typed(setText)}
    onKeyDown=${(/** @type {KeyboardEvent} */ key) => isSubmit(key) && attempt(answer(text))} />`;
  return html`
    <${Item} as=${Details} data=${data} />
    <div class="controls">
      ${choices ? choices.map((choice) => button(asText(choice), choice)) : [field, button("Answer", text, "primary")]}
    </div>
  `;
}

/**
 * The child that asks, or in whose branch the asker is: the id of a run below a child is the child's, a 0, and more.
 * @param {Question} question @param {readonly ChildState[]} subAgents
 */
function askerOf({ run_id }, subAgents) {
  const child = subAgents.find((one) => `${run_id}0`.startsWith(`${one.run_id}0`));
  if (!child) return "a sub-agent";
  return child.run_id === run_id ? child.name : `a sub-agent below ${child.name}`;
}

/** @param {{run: Run, question: Question, asker: string, steady: boolean, own: Set<string>}} props */
function Card({ run, question, asker, steady, own }) {
  const { show } = useSession();
  const { id, call, prompt } = question;
  /** @param {unknown} value @param {Parameters<Run["answer"]>[2]} [options] */
  const answer = async (value, options) => {
    if (own.has(id)) return;
    own.add(id);
    await run.answer(id, value, options).catch((error) => {
      own.delete(id);
      throw error;
    });
    document.getElementById("message")?.focus();
  };
  return html`<div class="question" role="group" aria-label=${call ? `Approval of ${call.name}` : "Question"}>
    <p>
      <strong>${prompt}</strong>
      ${
        question.run_id !== run.id &&
        html`<button class="link" onClick=${() => show(question.run_id)}>Asked by ${asker}</button>`
      }
    </p>
    <${call ? Approval : Reply} ...${{ question, steady, answer }} />
  </div>`;
}

/**
 * Whether the cards have stayed the same, and in their places, for long enough to have been seen.
 * @param {readonly Question[]} questions
 * @param {readonly string[]} allowed The tools that are listed beside them.
 */
function useSteady(questions, allowed) {
  const [moves, setMoves] = useState(0);
  const layout = useMemo(() => ({}), [questions.map(({ id }) => id).join(), allowed.length, moves]);
  const [rested, setRested] = useState({});
  useEffect(() => {
    const timer = setTimeout(() => setRested(layout), STEADY_MS);
    return () => clearTimeout(timer);
  }, [layout]);
  useEffect(() => {
    if (questions.length < 2) return; // else a change in the dock may put one card where another was
    const observer = new ResizeObserver(() => setMoves((count) => count + 1));
    for (const box of document.querySelectorAll(".dock, .question")) observer.observe(box);
    return () => observer.disconnect();
  }, [questions]);
  return rested === layout;
}

/**
 * What another screen has just done to a question that this one showed.
 * @param {View<RunState | null>} view @param {Set<string>} own
 */
function useNews(view, own) {
  const [news, setNews] = useState("");
  const shown = useRef(view.state?.questions ?? []);
  useLayoutEffect(
    () =>
      view.subscribe((events = []) => {
        const open = view.state?.questions ?? [];
        if (open === shown.current) return;
        const ids = new Set(open.map(({ id }) => id));
        for (const { id, call, prompt } of shown.current.filter(({ id }) => !ids.has(id) && !own.has(id))) {
          const closed = events.filter((e) => e.type === "question_closed").find((e) => e.question_id === id);
          const verb = !call ? "answered" : closed?.value ? "approved" : "denied";
          const what = call ? `An earlier call of ${call.name}` : `“${gist(prompt, 80)}”`;
          if (!closed) setNews(`${what} was answered on another screen, or withdrawn.`);
          else if (closed.answered) setNews(`${what} was ${verb} on another screen${closed.author ? ` by ${closed.author}` : ""}.`);
        }
        shown.current = open;
      }),
    [view],
  );
  useEffect(() => {
    const timer = setTimeout(() => setNews(""), NEWS_MS);
    return () => clearTimeout(timer);
  }, [news]);
  return news;
}

/**
 * @param {object} props
 * @param {Run} props.run
 * @param {View<RunState | null>} props.view
 * @param {readonly Question[]} props.questions
 * @param {readonly string[]} props.allowed
 * @param {readonly ChildState[]} props.subAgents
 */
export function Questions({ run, view, questions, allowed, subAgents }) {
  const own = useMemo(() => new Set(), [run]);
  const [steady, news] = [useSteady(questions, allowed), useNews(view, own)];
  return html`
    <${AllowedTools} run=${run} tools=${allowed} />
    ${news && html`<p class="panel" role="alert">${news}</p>`}
    ${questions.map(
      (question) => html`<${Item} key=${question.id} as=${Card} asker=${askerOf(question, subAgents)}
        ...${{ run, question, steady, own }} />`,
    )}
  `;
}
