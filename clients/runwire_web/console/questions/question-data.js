// Draws the `data` that came with a question. Changes to files are drawn as diffs, and anything else as text.

/** @import { DiffLine } from "./line-diff.js" */
import { asEscapedText, formatCount, formatNumber } from "../base/formatting.js";
import { html } from "../base/preact.js";
import { diffLines } from "./line-diff.js";

/**
 * An item of `data.diffs`: a file's text before and after a change. A new file has no `old_text`.
 * @typedef {{path: string, old_text?: string | null, new_text: string}} FileChange
 */

const LINE_TAGS = { same: "span", removed: "del", added: "ins" };

/** @param {any} change */
function isFileChange(change) {
  return [change?.path, change?.old_text ?? "", change?.new_text].every((text) => typeof text === "string");
}

/**
 * The file changes in a question's `data.diffs`, with only the fields that are drawn.
 * It is null if there is no such list, or if any of its items has another shape.
 * @param {any} data
 * @returns {FileChange[] | null}
 */
export function fileChangesOf(data) {
  if (!Array.isArray(data?.diffs) || !data.diffs.every(isFileChange)) return null;
  return data.diffs.map((/** @type {FileChange} */ { path, old_text, new_text }) => ({ path, old_text, new_text }));
}

/**
 * The diff of one file, under its path and its counts of added and removed lines.
 * @param {FileChange} props
 */
function FileDiff({ path, old_text, new_text }) {
  const lines = diffLines(old_text ?? "", new_text);
  const finalBreakChanged = Boolean(old_text && new_text) && old_text?.endsWith("\n") !== new_text.endsWith("\n");
  /** @param {DiffLine["kind"]} wanted */
  const countOf = (wanted) => formatNumber(lines.filter(({ kind }) => kind === wanted).length);
  /** @param {DiffLine} line */
  const drawLine = (line) => {
    if (line.kind === "skipped") return html`<small>${formatCount(line.count, "unchanged line")}</small>`;
    const text = asEscapedText(line.text.replace("\n", "").replaceAll("\r", "␍"));
    const lacksBreak = finalBreakChanged && !line.text.endsWith("\n");
    return html`<${LINE_TAGS[line.kind]}>${text}<//>${lacksBreak && html`<small>No line break at the end</small>`}`;
  };
  return html`<figure class="diff">
    <figcaption>
      <code>${asEscapedText(path)}</code>
      <span class="quiet">${old_text == null && "New file · "}+${countOf("added")} −${countOf("removed")}</span>
    </figcaption>
    <pre tabindex="0">${lines.map(drawLine)}</pre>
  </figure>`;
}

/**
 * All of a question's `data`: its `diffs` as diffs of files, and everything else as text.
 * @param {{data: any}} props
 */
export function QuestionData({ data }) {
  const drawText = (/** @type {unknown} */ value) => html`<pre tabindex="0">${asEscapedText(value)}</pre>`;
  const changes = fileChangesOf(data);
  if (!changes) return data != null && drawText(data);
  const rest = { ...data };
  delete rest.diffs;
  return html`
    ${changes.map((change) => html`<${FileDiff} ...${change} />`)}
    ${Object.keys(rest).length > 0 && drawText(rest)}
  `;
}
