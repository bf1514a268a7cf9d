// What a turn needs a person to answer. It never takes the keyboard: someone may be typing.
/** @import { Question, Run } from "../client/index.js" */
import { useSession } from "./hooks.js";
import { html, useState } from "./preact.js";
import { isSubmit, Item, typed } from "./widgets.js";
import { asText, count } from "./words.js";

/** @param {{run: Run, question: Question}} props */
function Ask({ run, question }) {
  const { attempt, show } = useSession();
  const [text, setText] = useState("");
  const { id, call, choices, data, prompt } = question;
  /** @param {unknown} value */
  const answer = async (value) => {
    const note = call && text ? text : undefined;
    if (await attempt(run.answer(id, value, { note }))) document.getElementById("message")?.focus();
  };
  /** @param {string} label @param {unknown} value */
  const button = (label, value, kind = "") =>
    html`<button class=${kind} onClick=${() => answer(value)}>${label}</button>`;
  /** @param {string} label @param {((event: KeyboardEvent) => void)} [onKeyDown] */
  const field = (label, onKeyDown) =>
    html`<input aria-label=${label} placeholder=${label} value=${text}
      onInput=${typed(setText)} onKeyDown=${onKeyDown} />`;

  let controls;
  if (call) controls = [field("Note (optional)"), button("Deny", false), button("Approve", true, "primary")];
  else if (choices) controls = choices.map((choice) => button(asText(choice), choice));
  else controls = [field("Your answer", (key) => isSubmit(key) && answer(text)), button("Answer", text, "primary")];
  const details = call ? call.arguments : data;
  return html`<div class="question" role="group" aria-label=${call ? `Approval of ${call.name}` : "Question"}>
    <p>
      <strong>${prompt}</strong>
      ${
        question.run_id !== run.id &&
        html`<button class="link" onClick=${() => show(question.run_id)}>Asked by a sub-agent</button>`
      }
    </p>
    ${details != null && html`<pre tabindex="0">${asText(details, 2)}</pre>`}
    ${
      !!call?.dropped_chars &&
      html`<p class="cut">${count(call.dropped_chars, "more character")} of the arguments not shown here</p>`
    }
    <div class="controls">${controls}</div>
  </div>`;
}

/** @param {{run: Run, questions: readonly Question[]}} props */
export const Questions = ({ run, questions }) =>
  questions.map((question) => html`<${Item} key=${question.id} as=${Ask} run=${run} question=${question} />`);
