// What an edit does to a text, line by line.

/** @typedef {{kind: "same" | "removed" | "added", text: string} | {kind: "skipped", count: number}} Line */

const CONTEXT_LINES = 3;
/** The comparison's work is the product of both lengths. Past this, the whole changed stretch counts as replaced. */
const MOST_PAIRS = 4_000_000;

/** Each keeps its line break, so that a change of that alone is a change. @param {string} text @returns {string[]} */
const linesOf = (text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** @param {"same" | "removed" | "added"} kind @param {string[]} texts @returns {Line[]} */
const all = (kind, texts) => texts.map((text) => ({ kind, text }));

/** The fewest removals and additions, by the longest common subsequence. @param {string[]} old @param {string[]} fresh */
function compare(old, fresh) {
  if (old.length * fresh.length > MOST_PAIRS) return [...all("removed", old), ...all("added", fresh)];
  // common[i][j] is how many lines old[i..] and fresh[j..] can share.
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(fresh.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      common[i][j] = old[i] === fresh[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  let [i, j] = [0, 0];
  while (i < old.length && j < fresh.length) {
    if (old[i] === fresh[j]) {
      lines.push({ kind: "same", text: old[i++] });
      j++;
    } else if (common[i + 1][j] >= common[i][j + 1]) lines.push({ kind: "removed", text: old[i++] });
    else lines.push({ kind: "added", text: fresh[j++] });
  }
  return [...lines, ...all("removed", old.slice(i)), ...all("added", fresh.slice(j))];
}

/** Replace each stretch that is far from any change with its length. @param {Line[]} lines */
function skipUnchanged(lines) {
  /** @type {Line[]} */
  const kept = [];
  lines.forEach((line, at) => {
    const near = lines.slice(Math.max(0, at - CONTEXT_LINES), at + CONTEXT_LINES + 1);
    const last = kept.at(-1);
    if (near.some(({ kind }) => kind !== "same")) kept.push(line);
    else if (last?.kind === "skipped") last.count++;
    else kept.push({ kind: "skipped", count: 1 });
  });
  return kept;
}

/** Every changed line, with a few around it. @param {string} oldText @param {string} newText */
export function diff(oldText, newText) {
  const [old, fresh] = [linesOf(oldText), linesOf(newText)];
  const shorter = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === fresh[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  return skipUnchanged([
    ...all("same", old.slice(0, head)),
    ...compare(old.slice(head, old.length - tail), fresh.slice(head, fresh.length - tail)),
    ...all("same", old.slice(old.length - tail)),
  ]);
}
