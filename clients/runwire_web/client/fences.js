// Markdown code fences: which one is open at a cut, and what a reader should see.

/** @import { Message } from "./types.js" */
import { firstCharacters } from "./characters.js";

/** A line is judged by this much of its start, so that a cut never has to carry more. */
const LINE_CHARS = 200;
const FENCE = /^[ \t]*(`{3,}(?=[^`]*$)|~{3,})(.*)/s;
const FORMING = /^[ \t]*(?:`{1,2}|~{1,2})?$/;
// The broker's idea of white space, which is not that of `trim`.
const WORD = /[^\p{White_Space}\x1c-\x1f]+/u; // eslint-disable-line no-control-regex
const WORDS = new RegExp(`${WORD.source}(?:.*${WORD.source})?`, "su");

/**
 * The fence that is open after `line`, given the one that was open before it.
 * @param {string | null} fence
 * @param {string} line
 */
function afterLine(fence, line) {
  const found = FENCE.exec(firstCharacters(line, LINE_CHARS));
  if (!found) return fence;
  if (fence === null) return WORDS.exec(found[0])?.[0] ?? null;
  return !WORD.test(found[2]) && found[1].startsWith(marksOf(fence)) ? null : fence;
}

/** @param {string} fence */
function marksOf(fence) {
  return /^(?:`+|~+)/.exec(fence)?.[0] ?? "";
}

/** @param {string} fence */
function labelOf(fence) {
  return WORD.exec(fence.slice(marksOf(fence).length).toLowerCase())?.[0] ?? "";
}

/**
 * Move a cut past `text`.
 * @param {Pick<Message, "open_fence" | "cut_line">} cut
 * @param {string} text
 */
export function advance({ open_fence, cut_line }, text) {
  const lines = (cut_line + text).split("\n");
  const rest = lines.pop() ?? "";
  return { open_fence: lines.reduce(afterLine, open_fence), cut_line: firstCharacters(rest, LINE_CHARS) };
}

/**
 * A message's text without the fenced blocks whose label is in `hide`, closed or still open.
 *
 * Where the message's start was dropped inside an ordinary fence, the text opens that fence again.
 * While it streams, a last line that may yet become a hidden fence is held back.
 * @param {Pick<Message, "text" | "status" | "open_fence" | "cut_line">} message
 * @param {{hide?: string | readonly string[]}} [options]
 */
export function visibleText(message, { hide = ["scratchpad"] } = {}) {
  const labels = [hide].flat().map((label) => label.toLowerCase());
  const hidden = (/** @type {string | null} */ fence) => fence !== null && labels.includes(labelOf(fence));
  let { open_fence: fence, cut_line: start } = message;
  let shown = fence && !hidden(fence) ? `${fence}\n` : "";
  for (const line of message.text.match(/[^\n]*\n|[^\n]+/g) ?? []) {
    const [before, whole, finished] = [fence, start + line, line.endsWith("\n")];
    fence = afterLine(fence, finished ? whole.slice(0, -1) : whole);
    if (message.status === "streaming" && !finished && before === null && mayBecome(whole, fence, labels))
      break;
    if (!hidden(before) && !hidden(fence)) shown += fence === before ? line : whole;
    start = "";
  }
  return shown;
}

/**
 * @param {string} line
 * @param {string | null} fence
 * @param {string[]} labels
 */
function mayBecome(line, fence, labels) {
  if (fence === null) return labels.length > 0 && FORMING.test(line);
  return labels.some((label) => label.startsWith(labelOf(fence)));
}
