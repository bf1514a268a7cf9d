// The form on which a person approves, edits or denies a tool call.

/** @import { Question, Run } from "../../client/index.js" */
import { focusOnMount, withFieldValue } from "../base/dom.js";
import { asEscapedText } from "../base/formatting.js";
import { usePage } from "../base/page-context.js";
import { html, useMemo, useState } from "../base/preact.js";
import { Isolated } from "../components/isolated.js";
import { ArgumentList, fetchEditableArguments, parseEditedArguments, useWholeCall } from "./arguments.js";
import { GuardedButton } from "./click-guard.js";
import { fileChangesOf, QuestionData } from "./question-data.js";

/**
 * Split an approval's data into `alwaysAllowText`, the asker's own words for what "Always allow" grants, and the rest.
 * @param {Question} question
 */
function splitAlwaysAllowText({ data, rememberable }) {
  if (!rememberable || typeof data?.always_allow !== "string") return { data };
  const { always_allow: alwaysAllowText, ...rest } = data;
  return { alwaysAllowText, data: Object.keys(rest).length ? rest : null };
}

/**
 * A call's arguments without the argument `diffs`, if that is exactly what the card draws from the question's data.
 * @param {any} callArguments
 * @param {any} data
 */
function withoutDrawnDiffs(callArguments, data) {
  const drawnChanges = fileChangesOf(data);
  if (!drawnChanges) return callArguments;
  const { diffs, ...rest } = callArguments ?? {};
  return JSON.stringify(diffs) === JSON.stringify(drawnChanges) ? rest : callArguments;
}

/**
 * The body of an approval's card: the call's diffs and arguments, a field for a note, and the buttons that answer.
 * A call cannot be approved until all of its arguments have loaded.
 * @param {object} props
 * @param {Question} props.question
 * @param {boolean} props.steady Whether the card has been in its place for long enough to take clicks.
 * @param {(value: boolean, options: Parameters<Run["answer"]>[2]) => Promise<void>} props.answer
 */
export function ApprovalForm({ question, steady, answer }) {
  const { client } = usePage();
  const { wholeCall, retryFetch } = useWholeCall(question);
  const { alwaysAllowText, data } = useMemo(() => splitAlwaysAllowText(question), [question]);
  const listedArguments = useMemo(() => withoutDrawnDiffs(wholeCall?.arguments, data), [wholeCall, data]);
  const [note, setNote] = useState("");
  const [edit, setEdit] = useState(/** @type {{original: string, text: string} | null} */ (null));
  const [errorText, setErrorText] = useState("");
  /**
   * Make a click handler that runs `work`, and shows its failure on the card, beside what was typed.
   * @param {() => Promise<void>} work
   */
  const cardAction = (work) => () => {
    setErrorText("");
    work().catch((error) => setErrorText(error.message));
  };
  const options = { note: note || undefined };
  const deny = cardAction(() => answer(false, options));
  const approve = cardAction(async () => {
    const isEdited = edit && edit.text !== edit.original;
    await answer(true, isEdited ? { ...options, arguments: parseEditedArguments(edit.text) } : options);
  });
  const alwaysAllow = cardAction(() => answer(true, { ...options, remember: true }));
  const toggleEditor = cardAction(async () => {
    if (edit) return setEdit(null);
    const text = await fetchEditableArguments(client, question);
    setEdit((current) => current ?? { original: text, text }); // a second, slower reply must not undo typing
  });
  // The editor replaces the diffs too, since those were made from the original arguments and would mislead.
  return html`
    ${
      edit
        ? html`<textarea aria-label="Arguments" spellcheck=${false} ref=${focusOnMount} value=${edit.text}
            onInput=${withFieldValue((text) => setEdit({ ...edit, text }))} />`
        : html`<${Isolated} as=${QuestionData} data=${data} />
            ${wholeCall && html`<${Isolated} as=${ArgumentList} values=${listedArguments} />`}`
    }
    ${
      !wholeCall &&
      html`<p class="cut">Loading its arguments… <button class="link" onClick=${retryFetch}>Try again</button></p>`
    }
    ${errorText && html`<p class="failure" role="alert">${errorText}</p>`}
    ${
      alwaysAllowText &&
      html`<p class="quiet">To the agent, Always allow means “${asEscapedText(alwaysAllowText)}”</p>`
    }
    <div class="controls">
      ${
        question.rememberable &&
        html`<${GuardedButton} steady=${steady} disabled=${!wholeCall || Boolean(edit)} onClick=${alwaysAllow}
          title="Approve this call, and this tool's later ones in this run and below it">Always allow<//>`
      }
      ${
        question.editable &&
        html`<button disabled=${!wholeCall} onClick=${toggleEditor}>
          ${edit ? "Discard edits" : "Edit arguments"}
        </button>`
      }
      <input aria-label="Note (optional)" placeholder="Note (optional)" value=${note}
        onInput=${withFieldValue(setNote)} />
      <${GuardedButton} steady=${steady} onClick=${deny}>Deny<//>
      <${GuardedButton} steady=${steady} class="primary" disabled=${!wholeCall} onClick=${approve}>Approve<//>
    </div>
  `;
}
