// The card on which a tool call is approved, and the tools that need none any more.
/** @import { Question, Run } from "../client/index.js" */
/** @import { Line } from "./diff.js" */
import { Arguments, editableText, parseEdited, useWholeCall } from "./arguments.js";
import { diff } from "./diff.js";
import { useSession } from "./hooks.js";
import { html, useMemo, useState } from "./preact.js";
import { focus, Icon, Item, SteadyButton, typed } from "./widgets.js";
import { count, literal, number } from "./words.js";

/** @typedef {{path: string, old_text?: string | null, new_text: string}} Change */

/** @param {any} change */
const isChange = (change) =>
  [change?.path, change?.old_text ?? "", change?.new_text].every((text) => typeof text === "string");

/** @param {any} data */
const hasDiffs = (data) => Array.isArray(data?.diffs) && data.diffs.every(isChange);

/** @param {Change} props */
function Diff({ path, old_text, new_text }) {
  const lines = diff(old_text ?? "", new_text);
  const lastBreakChanged = Boolean(old_text && new_text) && old_text?.endsWith("\n") !== new_text.endsWith("\n");
  /** @param {Line["kind"]} wanted */
  const tally = (wanted) => number(lines.filter(({ kind }) => kind === wanted).length);
  /** @param {Line} line */
  const draw = (line) => {
    if (line.kind === "skipped") return html`<small>${count(line.count, "unchanged line")}</small>`;
    const Tag = { same: "span", removed: "del", added: "ins" }[line.kind];
    const text = literal(line.text.replace("\n", "").replaceAll("\r", "␍"));
    const unended = lastBreakChanged && !line.text.endsWith("\n");
    return html`<${Tag}>${text}<//>${unended && html`<small>No line break at the end</small>`}`;
  };
  return html`<figure class="diff">
    <figcaption>
      <code>${literal(path)}</code>
      <span class="quiet">${old_text == null && "New file · "}+${tally("added")} −${tally("removed")}</span>
    </figcaption>
    <pre tabindex="0">${lines.map(draw)}</pre>
  </figure>`;
}

/** What came with a question: its `diffs` as such, and all else as it is. @param {{data: any}} props */
export function Details({ data }) {
  const plain = (/** @type {unknown} */ value) => html`<pre tabindex="0">${literal(value)}</pre>`;
  if (!hasDiffs(data)) return data != null && plain(data);
  const { diffs, ...rest } = data;
  return html`
    ${diffs.map((/** @type {Change} */ { path, old_text, new_text }) => html`<${Diff} ...${{ path, old_text, new_text }} />`)}
    ${Object.keys(rest).length > 0 && plain(rest)}
  `;
}

/** The asker's own words for what "Always allow" grants, and the rest of its data. @param {Question} question */
function splitData({ data, rememberable }) {
  if (!rememberable || typeof data?.always_allow !== "string") return { data };
  const { always_allow: grant, ...rest } = data;
  return { grant, data: Object.keys(rest).length ? rest : null };
}

/** The arguments without their `diffs`, if those are exactly what is drawn. @param {any} all @param {any} data */
function withoutDrawnDiffs(all, data) {
  if (!hasDiffs(data)) return all;
  const drawn = data.diffs.map((/** @type {Change} */ { path, old_text, new_text }) => ({ path, old_text, new_text }));
  const { diffs, ...rest } = all ?? {};
  return JSON.stringify(diffs) === JSON.stringify(drawn) ? rest : all;
}

/**
 * @param {object} props
 * @param {Question} props.question
 * @param {boolean} props.steady
 * @param {(value: boolean, options: Parameters<Run["answer"]>[2]) => Promise<void>} props.answer
 */
export function Approval({ question, steady, answer }) {
  const { client } = useSession();
  const [whole, load] = useWholeCall(question);
  const { grant, data } = useMemo(() => splitData(question), [question]);
  const listed = useMemo(() => withoutDrawnDiffs(whole?.arguments, data), [whole, data]);
  const [note, setNote] = useState("");
  const [edit, setEdit] = useState(/** @type {{original: string, text: string} | null} */ (null));
  const [problem, setProblem] = useState("");
  /** A failure shows on the card, beside what was typed. @param {() => Promise<void>} work */
  const shown = (work) => () => {
    setProblem("");
    work().catch((error) => setProblem(error.message));
  };
  const options = { note: note || undefined };
  const deny = shown(() => answer(false, options));
  const approve = shown(async () =>
    answer(true, edit && edit.text !== edit.original ? { ...options, arguments: parseEdited(edit.text) } : options),
  );
  const allow = shown(() => answer(true, { ...options, remember: true }));
  const toggleEditor = shown(async () => {
    if (edit) return setEdit(null);
    const text = await editableText(client, question);
    setEdit((current) => current ?? { original: text, text }); // a second, slower reply must not undo typing
  });
  // While the arguments are edited, a diff that was made from the first ones would mislead.
  return html`
    ${
      edit
        ? html`<textarea aria-label="Arguments" spellcheck=${false} ref=${focus} value=${edit.text}
            onInput=${typed((text) => setEdit({ ...edit, text }))} />`
        : html`<${Item} as=${Details} data=${data} />
          ${whole && html`<${Item} as=${Arguments} of=${listed} />`}`
    }
    ${!whole && html`<p class="cut">Loading its arguments… <button class="link" onClick=${load}>Try again</button></p>`}
    ${problem && html`<p class="failure" role="alert">${problem}</p>`}
    ${grant && html`<p class="quiet">To the agent, Always allow means “${literal(grant)}”</p>`}
    <div class="controls">
      ${
        question.rememberable &&
        html`<${SteadyButton} steady=${steady} disabled=${!whole || Boolean(edit)} onClick=${allow}
          title="Approve this call, and this tool's later ones in this run and below it">Always allow<//>`
      }
      ${
        question.editable &&
        html`<button disabled=${!whole} onClick=${toggleEditor}>${edit ? "Discard edits" : "Edit arguments"}</button>`
      }
      <input aria-label="Note (optional)" placeholder="Note (optional)" value=${note} onInput=${typed(setNote)} />
      <${SteadyButton} steady=${steady} onClick=${deny}>Deny<//>
      <${SteadyButton} steady=${steady} class="primary" disabled=${!whole} onClick=${approve}>Approve<//>
    </div>
  `;
}

/** @param {{run: Run, tools: readonly string[]}} props */
export function AllowedTools({ run, tools }) {
  const { attempt } = useSession();
  /** @param {string} tool */
  const chip = (tool) =>
    html`<button key=${tool} class="chip" aria-label="Forget ${tool}" title="Ask again before ${tool} runs"
      onClick=${() => attempt(run.forgetApproval(tool))}>
      <span>${literal(tool)}</span><${Icon} name="close" />
    </button>`;
  return (
    tools.length > 0 &&
    html`<section class="panel allowed" aria-label="Always allowed">
      <h2>Always allowed <span>only in the turns of whoever allowed it</span></h2>
      ${tools.map(chip)}
    </section>`
  );
}
