// Turns numbers, durations and JSON values into text for the page.

import { firstCharacters } from "../../client/replicas/text.js";

const NUMBER_FORMAT = new Intl.NumberFormat("en");

/** Matches Unicode's format characters, which are invisible and can reorder or hide the text around them. */
export const INVISIBLE_CHARACTERS = /\p{Cf}/gu;

/**
 * Write a number with thousands separators, as in "10,000".
 * @param {number} value
 */
export function formatNumber(value) {
  return NUMBER_FORMAT.format(value);
}

/**
 * Write a number with its noun, as in "1 line" or "2 lines".
 * @param {number} count
 * @param {string} singularNoun
 */
export function formatCount(count, singularNoun) {
  return `${formatNumber(count)} ${singularNoun}${count === 1 ? "" : "s"}`;
}

/**
 * Write a duration in its two largest units, as in "45s", "2m 5s" or "1h 30m". A negative one is "0s".
 * @param {number} seconds
 */
export function formatDuration(seconds) {
  const wholeSeconds = Math.max(0, Math.floor(seconds));
  const minutes = Math.floor(wholeSeconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${wholeSeconds % 60}s` : `${wholeSeconds}s`;
}

/**
 * Return a string as it is, and any other value as JSON.
 * @param {unknown} value
 * @param {number} [indent]
 */
export function asText(value, indent) {
  return typeof value === "string" ? value : JSON.stringify(value, null, indent);
}

/**
 * Write a value as text, with each invisible character spelled out as `\u{...}`.
 * Use it for whatever a person approves, so that no part of that can be reordered or hidden.
 * @param {unknown} value
 */
export function asEscapedText(value) {
  const spellOut = (/** @type {string} */ character) => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return asText(value, 2).replace(INVISIBLE_CHARACTERS, spellOut);
}

/**
 * The first `maxChars` characters of a text, on one line, with "…" after them if there are more.
 * @param {string} text
 * @param {number} maxChars
 */
export function excerpt(text, maxChars) {
  const start = text.trim().slice(0, 4 * maxChars); // so that the cost does not grow with the text
  const oneLine = start.replace(/\s+/g, " ");
  const shown = firstCharacters(oneLine, maxChars);
  return shown === oneLine ? shown : `${shown}…`;
}
