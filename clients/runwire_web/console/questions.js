// What a turn needs a person to answer. It never takes the keyboard: someone may be typing.
/** @import { Question, Run, RunState, View } from "../client/index.js" */
/** @import { Reviver } from "../client/requests.js" */
import { useSession } from "./hooks.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "./preact.js";
import { isSubmit, Item, typed } from "./widgets.js";
import { asText, gist } from "./words.js";

/** A click that comes sooner than this after the cards have changed was aimed at what was there before. */
const STEADY_MS = 900;
const NEWS_MS = 15_000;
const LONG_CHARS = 200;
const LONG_LINES = 6;

/** Spell out what would reorder or hide a part of what is approved. @param {unknown} value */
const literal = (value) => asText(value, 2).replace(/\p{Cf}/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

/** @param {unknown} value @returns {boolean} */
const isRounded = (value) =>
  value && typeof value === "object"
    ? Object.values(value).some(isRounded)
    : Number.isInteger(value) && !Number.isSafeInteger(value);

/** Keeps the digits of a number that JavaScript would round, such as an account's. @type {Reviver} */
const exact = (_, value, context) =>
  typeof value === "number" && isRounded(value) ? (context?.source ?? `about ${value}`) : value;

/** Whether its box may have to be scrolled. @param {string} text */
const isLong = (text) => text.length > LONG_CHARS || text.split("\n").length > LONG_LINES;

/** Each has a box of its own and the long ones come last, so that none hides another. @param {{of: unknown}} props */
function Arguments({ of }) {
  const named = of && typeof of === "object" && !Array.isArray(of) ? of : { arguments: of };
  const rows = Object.entries(named).map(([name, value]) => [literal(name), literal(value)]);
  rows.sort((a, b) => Math.max(a[1].length, LONG_CHARS) - Math.max(b[1].length, LONG_CHARS));
  /** @param {string} text */
  const size = (text) => isLong(text) && html`<small>${text.length.toLocaleString("en")} characters</small>`;
  return html`<dl>
    ${rows.map(([name, text]) => html`<dt>${name}${size(text)}</dt><dd><pre tabindex="0">${text}</pre></dd>`)}
  </dl>`;
}

/**
 * An approval's call with nothing cut or rounded, or null until that has been fetched, and a function that tries again.
 * @param {Question} question
 */
function useWholeCall({ call, run_id }) {
  const { client, attempt } = useSession();
  const [whole, setWhole] = useState(/** @type {any} */ (call?.dropped_chars || isRounded(call?.arguments) ? null : call));
  const load = async () => setWhole((await client.run(run_id).message(String(call?.id), { reviver: exact })).parts[0]);
  useEffect(() => void (call && !whole && load().catch(() => {})), []);
  return [whole, () => attempt(load())];
}

/** @param {{run: Run, question: Question, steady: boolean, own: Set<string>}} props */
function Ask({ run, question, steady, own }) {
  const { attempt, show } = useSession();
  const [text, setText] = useState("");
  const [whole, load] = useWholeCall(question);
  const { id, call, choices, data, prompt } = question;
  /** @param {unknown} value */
  const answer = async (value) => {
    if (own.has(id)) return;
    own.add(id);
    const note = call && text ? text : undefined;
    if (await attempt(run.answer(id, value, { note }))) document.getElementById("message")?.focus();
    else own.delete(id);
  };
  /** The keyboard reaches a button only by way of its card, so it need not wait. */
  const button = (/** @type {string} */ label, /** @type {unknown} */ value, kind = "", disabled = false) => {
    /** @param {{currentTarget: Element}} event */
    const onClick = ({ currentTarget }) => (steady || currentTarget.matches(":focus-visible")) && answer(value);
    return html`<button class=${kind} aria-disabled=${!steady || disabled} ...${{ disabled, onClick }}>${label}</button>`;
  };
  /** @param {string} label @param {((event: KeyboardEvent) => void)} [onKeyDown] */
  const field = (label, onKeyDown) =>
    html`<input aria-label=${label} placeholder=${label} value=${text}
      onInput=${typed(setText)} onKeyDown=${onKeyDown} />`;

  let controls;
  if (call) controls = [field("Note (optional)"), button("Deny", false), button("Approve", true, "primary", !whole)];
  else if (choices) controls = choices.map((choice) => button(asText(choice), choice));
  else controls = [field("Your answer", (key) => isSubmit(key) && answer(text)), button("Answer", text, "primary")];
  return html`<div class="question" role="group" aria-label=${call ? `Approval of ${call.name}` : "Question"}>
    <p>
      <strong>${prompt}</strong>
      ${
        question.run_id !== run.id &&
        html`<button class="link" onClick=${() => show(question.run_id)}>Asked by a sub-agent</button>`
      }
    </p>
    ${whole && html`<${Item} as=${Arguments} of=${whole.arguments} />`}
    ${call && !whole && html`<p class="cut">Loading its arguments… <button class="link" onClick=${load}>Try again</button></p>`}
    ${data != null && html`<pre tabindex="0">${literal(data)}</pre>`}
    <div class="controls">${controls}</div>
  </div>`;
}

/**
 * Whether the cards have stayed the same, and in their places, for long enough to have been seen.
 * @param {readonly Question[]} questions
 */
function useSteady(questions) {
  const [moves, setMoves] = useState(0);
  const layout = useMemo(() => ({}), [questions.map(({ id }) => id).join(), moves]);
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

/** @param {{run: Run, view: View<RunState | null>, questions: readonly Question[]}} props */
export function Questions({ run, view, questions }) {
  const own = useMemo(() => new Set(), [run]);
  const [steady, news] = [useSteady(questions), useNews(view, own)];
  return html`
    ${news && html`<p class="panel" role="alert">${news}</p>`}
    ${questions.map((question) => html`<${Item} key=${question.id} as=${Ask} ...${{ run, question, steady, own }} />`)}
  `;
}
