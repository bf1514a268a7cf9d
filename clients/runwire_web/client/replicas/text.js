// Measures and cuts text as the broker does. Its characters are code points, where JavaScript's are UTF-16 units.

/**
 * The number of code points in a text.
 * @param {string} text
 */
export function countCharacters(text) {
  return text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
}

/**
 * The first `count` code points of a text.
 * @param {string} text
 * @param {number} count
 */
export function firstCharacters(text, count) {
  if (text.length <= count) return text;
  let end = 0;
  for (let taken = 0; taken < count && end < text.length; taken++) {
    end += (text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1;
  }
  return text.slice(0, end);
}

/**
 * Split a text into lines, each with its line break. The last line may have none.
 * @param {string} text
 * @returns {string[]}
 */
export function splitLines(text) {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}
