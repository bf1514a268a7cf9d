// Computes which lines an edit removes from a text and which it adds.

import { splitLines } from "../../client/replicas/text.js";

/**
 * A line of a diff, or the count of a stretch of unchanged lines that is left out.
 * A line's `text` includes its line break, so that a change of the break alone is a change.
 * @typedef {{kind: "same" | "removed" | "added", text: string} | {kind: "skipped", count: number}} DiffLine
 */

/** How many unchanged lines are shown on each side of a change. */
const CONTEXT_LINES = 3;
/**
 * The most pairs of an old and a new line that are compared, which bounds the time and memory of a diff.
 * Past this limit, the whole stretch from the first change to the last counts as replaced.
 */
const MAX_LINE_PAIRS = 4_000_000;

/**
 * Make a diff line of one kind from each of these lines.
 * @param {"same" | "removed" | "added"} kind
 * @param {string[]} lines
 * @returns {DiffLine[]}
 */
function markAs(kind, lines) {
  return lines.map((text) => ({ kind, text }));
}

/**
 * Build the table whose cell `[i][j]` is the length of the longest common subsequence of
 * `oldLines` from index `i` on and `newLines` from index `j` on.
 * @param {string[]} oldLines
 * @param {string[]} newLines
 */
function commonLengths(oldLines, newLines) {
  const lengths = Array.from({ length: oldLines.length + 1 }, () => new Uint16Array(newLines.length + 1));
  for (let i = oldLines.length - 1; i >= 0; i--) {
    for (let j = newLines.length - 1; j >= 0; j--) {
      if (oldLines[i] === newLines[j]) lengths[i][j] = lengths[i + 1][j + 1] + 1;
      else lengths[i][j] = Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  return lengths;
}

/**
 * Diff two lists of lines with the fewest removals and additions, by their longest common subsequence.
 * @param {string[]} oldLines
 * @param {string[]} newLines
 */
function shortestDiff(oldLines, newLines) {
  if (oldLines.length * newLines.length > MAX_LINE_PAIRS) {
    return [...markAs("removed", oldLines), ...markAs("added", newLines)];
  }
  const lengths = commonLengths(oldLines, newLines);
  /** @type {DiffLine[]} */
  const lines = [];
  let i = 0;
  let j = 0;
  while (i < oldLines.length && j < newLines.length) {
    if (oldLines[i] === newLines[j]) {
      lines.push({ kind: "same", text: oldLines[i] });
      i++;
      j++;
    } else if (lengths[i + 1][j] >= lengths[i][j + 1]) {
      lines.push({ kind: "removed", text: oldLines[i] });
      i++;
    } else {
      lines.push({ kind: "added", text: newLines[j] });
      j++;
    }
  }
  return [...lines, ...markAs("removed", oldLines.slice(i)), ...markAs("added", newLines.slice(j))];
}

/**
 * Replace each stretch of lines that is far from any change with one `skipped` line that counts them.
 * @param {DiffLine[]} lines
 */
function skipUnchanged(lines) {
  /** @type {DiffLine[]} */
  const kept = [];
  for (const [index, line] of lines.entries()) {
    const nearby = lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1);
    const last = kept.at(-1);
    if (nearby.some(({ kind }) => kind !== "same")) kept.push(line);
    else if (last?.kind === "skipped") last.count++;
    else kept.push({ kind: "skipped", count: 1 });
  }
  return kept;
}

/**
 * Compare two texts, and list every removed and added line with a few unchanged lines around it.
 * @param {string} oldText
 * @param {string} newText
 */
export function diffLines(oldText, newText) {
  const oldLines = splitLines(oldText);
  const newLines = splitLines(newText);
  // The lines that both texts start with and end with need no comparison.
  const shorterLength = Math.min(oldLines.length, newLines.length);
  let head = 0;
  while (head < shorterLength && oldLines[head] === newLines[head]) head++;
  let tail = 0;
  while (head + tail < shorterLength && oldLines.at(-1 - tail) === newLines.at(-1 - tail)) tail++;
  return skipUnchanged([
    ...markAs("same", oldLines.slice(0, head)),
    ...shortestDiff(oldLines.slice(head, oldLines.length - tail), newLines.slice(head, newLines.length - tail)),
    ...markAs("same", oldLines.slice(oldLines.length - tail)),
  ]);
}
