// Remembers the start of a long message after the view has dropped it.
//
// A view keeps only the end of a long message, so it loses the message's start as the end grows. This module keeps
// what the page has already seen, so that text which has been drawn need not move.

/** @import { Message } from "../../client/index.js" */
/** @import { CutPoint } from "../../client/replicas/code-blocks.js" */
import { isProse } from "../../client/replicas/message-tail.js";
import { countCharacters, firstCharacters } from "../../client/replicas/text.js";
import { useRef } from "../base/preact.js";

/**
 * All the prose that this page has seen of one message.
 * @typedef {object} SeenProse
 * @property {Message} message The view's latest copy of the message.
 * @property {{text: string, reasoning: string}} dropped The prose that the page saw and the view has dropped since.
 * @property {CutPoint} start Where the seen prose starts.
 * @property {number} missingChars How many characters come before `start`, which the page has never seen.
 */

/**
 * How many characters of prose this copy of a message lacks. `dropped_chars` also counts the cut ends of other parts.
 * @param {Message} message
 */
function droppedProseChars(message) {
  return message.parts.reduce((chars, part) => chars - (part.dropped_chars ?? 0), message.dropped_chars);
}

/**
 * Begin a record of a message's seen prose with this copy of the message.
 * @param {Message} message
 * @returns {SeenProse}
 */
function startSeen(message) {
  const start = { open_fence: message.open_fence, cut_line: message.cut_line };
  return { message, dropped: { text: "", reasoning: "" }, start, missingChars: droppedProseChars(message) };
}

/**
 * Move the record on to a newer copy of the message. The prose that the new copy lacks is saved from the old copy.
 * If the old copy does not have all of it, the text would have a hole, so the record begins again.
 * So it does if a finished message has another text: it was deleted, and another was appended with its id.
 * @param {SeenProse} seen
 * @param {Message} message
 * @returns {SeenProse}
 */
function updateSeen(seen, message) {
  if (seen.message.status !== "streaming" && !seen.message.text.endsWith(message.text)) return startSeen(message);
  let charsToSave = droppedProseChars(message) - droppedProseChars(seen.message);
  const dropped = { ...seen.dropped };
  for (const part of seen.message.parts) {
    if (charsToSave <= 0 || !isProse(part)) continue;
    const saved = firstCharacters(part.text, charsToSave);
    dropped[part.type] += saved;
    charsToSave -= countCharacters(saved);
  }
  return charsToSave === 0 ? { ...seen, message, dropped } : startSeen(message);
}

/**
 * Return all the `text` and `reasoning` that this component has seen of a message, with what the view has dropped.
 * `start` is where they start, and `missingChars` counts the characters before that.
 * @param {Message} message
 */
export function useSeenProse(message) {
  const seen = useRef(/** @type {SeenProse | undefined} */ (undefined));
  seen.current = seen.current ? updateSeen(seen.current, message) : startSeen(message);
  const { dropped, start, missingChars } = seen.current;
  const prose = { ...dropped };
  for (const part of message.parts) {
    if (isProse(part)) prose[part.type] += part.text;
  }
  return { ...prose, start, missingChars };
}
