// The broker counts characters as code points. A JavaScript string counts UTF-16 units.

/** @param {string} text */
export function countCharacters(text) {
  return text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
}

/**
 * @param {string} text
 * @param {number} count
 */
export function firstCharacters(text, count) {
  if (text.length <= count) return text;
  let end = 0;
  for (; count > 0 && end < text.length; count--) end += (text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1;
  return text.slice(0, end);
}
