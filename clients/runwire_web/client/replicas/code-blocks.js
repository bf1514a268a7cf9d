// Finds Markdown's code blocks in a message, also when the message's start has been dropped.
//
// A block begins with an *opening line*: three or more backticks or tildes, the *marks*, and then a *label* such as
// `python`. It ends at a line that holds only those marks, or more of them. A text that was cut can be read on
// correctly from a `CutPoint`, which says which block is open there.

/** @import { Message } from "../protocol/types.js" */
import { firstCharacters, splitLines } from "./text.js";

/**
 * What is needed to read a text on from a cut: the opening line of the code block that is open there, if any,
 * and the part of the current line that comes before the cut.
 * @typedef {Pick<Message, "open_fence" | "cut_line">} CutPoint
 */

/** Only this many characters of a line decide whether it opens or closes a block. That bounds a `CutPoint`. */
const LINE_START_CHARS = 200;
/** Matches a line that could open or close a block, and captures its marks and the rest. */
const MARKED_LINE = /^[ \t]*(`{3,}(?=[^`]*$)|~{3,})(.*)/s;
/** Matches an unfinished line that has too few marks to open a block, and nothing else yet. */
const TOO_FEW_MARKS = /^[ \t]*(?:`{1,2}|~{1,2})?$/;
/** Matches a word, by the broker's definition of white space, which differs from that of `trim`. */
const WORD = /[^\p{White_Space}\x1c-\x1f]+/u; // eslint-disable-line no-control-regex
/** Matches a line without the white space at its ends. */
const TRIMMED = new RegExp(`${WORD.source}(?:.*${WORD.source})?`, "su");

/**
 * Return a message's text without the code blocks whose label is in `hide`, closed or still open.
 *
 * Where the message's start was dropped inside an ordinary block, the text opens that block again.
 * While the message streams, a last line that may yet open a hidden block is held back.
 * @param {Pick<Message, "text" | "status" | "open_fence" | "cut_line">} message
 * @param {{hide?: string | readonly string[]}} [options]
 */
export function visibleText(message, { hide = ["scratchpad"] } = {}) {
  const hiddenLabels = [hide].flat().map((label) => label.toLowerCase());
  /** @param {string | null} opening */
  const isHidden = (opening) => opening !== null && hiddenLabels.includes(labelOf(opening));
  let opening = message.open_fence;
  let droppedStart = message.cut_line;
  let shown = opening && !isHidden(opening) ? `${opening}\n` : "";
  for (const line of splitLines(message.text)) {
    const openingBefore = opening;
    const wholeLine = droppedStart + line;
    const finished = line.endsWith("\n");
    opening = openingAfter(opening, finished ? wholeLine.slice(0, -1) : wholeLine);
    const growingOutsideBlock = message.status === "streaming" && !finished && openingBefore === null;
    if (growingOutsideBlock && mayOpenHiddenBlock(wholeLine, opening, hiddenLabels)) break;
    if (!isHidden(openingBefore) && !isHidden(opening)) shown += opening === openingBefore ? line : wholeLine;
    droppedStart = "";
  }
  return shown;
}

/**
 * Return the cut point at the end of `text`, given the cut point at its start.
 * @param {CutPoint} start
 * @param {string} text
 * @returns {CutPoint}
 */
export function cutPointAfter({ open_fence, cut_line }, text) {
  const lines = (cut_line + text).split("\n");
  const unfinishedLine = lines.pop() ?? "";
  return {
    open_fence: lines.reduce(openingAfter, open_fence),
    cut_line: firstCharacters(unfinishedLine, LINE_START_CHARS),
  };
}

/**
 * The opening line of the code block that is open after `line`, or null if none is.
 * @param {string | null} opening The opening line of the block that was open before `line`, if any.
 * @param {string} line
 */
function openingAfter(opening, line) {
  const found = MARKED_LINE.exec(firstCharacters(line, LINE_START_CHARS));
  if (!found) return opening;
  const [markedLine, marks, afterMarks] = found;
  if (opening === null) return TRIMMED.exec(markedLine)?.[0] ?? null;
  const closes = !WORD.test(afterMarks) && marks.startsWith(marksOf(opening));
  return closes ? null : opening;
}

/**
 * The backticks or tildes with which a code block's opening line starts.
 * @param {string} opening
 */
function marksOf(opening) {
  return /^(?:`+|~+)/.exec(opening)?.[0] ?? "";
}

/**
 * The first word after the marks of a code block's opening line, in lower case.
 * @param {string} opening
 */
function labelOf(opening) {
  return WORD.exec(opening.slice(marksOf(opening).length).toLowerCase())?.[0] ?? "";
}

/**
 * Whether a line that is still being written could grow into the opening line of a hidden code block.
 * @param {string} line
 * @param {string | null} opening The line as an opening line, if it is one already.
 * @param {string[]} hiddenLabels
 */
function mayOpenHiddenBlock(line, opening, hiddenLabels) {
  if (opening === null) return hiddenLabels.length > 0 && TOO_FEW_MARKS.test(line);
  return hiddenLabels.some((label) => label.startsWith(labelOf(opening)));
}
