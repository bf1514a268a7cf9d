// Appends to a streaming message, and drops its start so that a view keeps only the last `buffer_chars` of it.
//
// A delta must cost the same however long the message is. Engines join two strings without copying them, but
// copy the whole of a joined string in order to cut it. So a part's text is also kept as a `TextQueue` of two
// strings. Deltas are joined to `back` and cuts come off `front`, and `back` is copied only when `front` runs out.

/** @import { DataPart, Message, Part } from "../protocol/types.js" */
import { cutPointAfter } from "./code-blocks.js";
import { countCharacters, firstCharacters } from "./text.js";

/**
 * A part that deltas are appended to: an answer's text, or its reasoning.
 * @typedef {Extract<Part, {type: "text" | "reasoning"}>} ProsePart
 */

/**
 * A part's text, which is `front + back`, and its length in code points.
 * @typedef {{front: string, back: string, chars: number}} TextQueue
 */

/** `buffer_chars` divided by this is the most prose parts that a message keeps, as in the broker's copy. */
const BUFFER_CHARS_PER_PART = 32;
/** The limit on a message's prose parts is never lower than this, however small its buffer is. */
const MIN_PART_LIMIT = 16;

/**
 * The text queue of each prose part. It is kept here so that the parts stay plain JSON.
 * @type {WeakMap<ProsePart, TextQueue>}
 */
const queues = new WeakMap();

/**
 * Return the message with a delta appended, and with its start dropped if its prose is over `keepChars`.
 * @param {Message} message
 * @param {ProsePart["type"]} kind
 * @param {string} text
 * @param {number} keepChars
 * @returns {Message}
 */
export function appendProse(message, kind, text, keepChars) {
  const parts = [...message.parts];
  const continued = parts.at(-1)?.type === kind ? /** @type {ProsePart} */ (parts.pop()) : null;
  const { front, back, chars } = continued ? queueOf(continued) : { front: "", back: "", chars: 0 };
  parts.push(newProsePart(kind, { front, back: back + text, chars: chars + countCharacters(text) }));
  return withText(dropStart({ ...message, parts }, keepChars));
}

/**
 * Return the message with parts appended that are not prose, such as files or tool calls.
 * @param {Message} message
 * @param {readonly Part[]} parts
 * @returns {Message}
 */
export function appendParts(message, parts) {
  return withText(withParts(message, [...message.parts, ...parts]));
}

/**
 * Return the message with `data` in place of its data part that has the same id.
 * @param {Message} message
 * @param {DataPart} data
 * @returns {Message}
 */
export function replaceData(message, data) {
  const parts = message.parts.map((part) => (part.type === "data" && part.id === data.id ? data : part));
  return withParts(message, parts);
}

/**
 * Whether a part is text or reasoning.
 * @param {Part} part
 */
export function isProse(part) {
  return part.type === "text" || part.type === "reasoning";
}

/**
 * Return the message with these parts, and with a `dropped_chars` that counts what is cut from them.
 * @param {Message} message
 * @param {readonly Part[]} parts
 */
function withParts(message, parts) {
  const droppedFrom = (/** @type {readonly Part[]} */ list) => sum(list.map((part) => part.dropped_chars ?? 0));
  return { ...message, parts, dropped_chars: message.dropped_chars + droppedFrom(parts) - droppedFrom(message.parts) };
}

/**
 * Drop prose from the message's start until it has at most `keepChars` characters, and not too many parts.
 * @param {Message} message
 * @param {number} keepChars
 * @returns {Message}
 */
function dropStart(message, keepChars) {
  const partChars = message.parts.filter(isProse).map((part) => queueOf(part).chars);
  const maxParts = Math.max(MIN_PART_LIMIT, Math.floor(keepChars / BUFFER_CHARS_PER_PART));
  const charsInExcessParts = sum(partChars.slice(0, -maxParts));
  let charsToDrop = Math.max(sum(partChars) - keepChars, charsInExcessParts);
  if (charsToDrop <= 0) return message;
  const shortened = { ...message, dropped_chars: message.dropped_chars + charsToDrop };
  shortened.parts = message.parts.flatMap((part) => {
    if (!charsToDrop || !isProse(part)) return part;
    const queue = queueOf(part);
    const count = Math.min(charsToDrop, queue.chars);
    const { dropped, kept } = cutFront(queue, count);
    charsToDrop -= count;
    if (part.type === "text") Object.assign(shortened, cutPointAfter(shortened, dropped));
    return kept.chars ? newProsePart(part.type, kept) : [];
  });
  return shortened;
}

/**
 * Split a queue into the text of its first `count` code points, and a queue of the rest.
 * @param {TextQueue} queue
 * @param {number} count
 */
function cutFront({ front, back, chars }, count) {
  const frontMayRunOut = front.length < 2 * count; // a code point takes up to two UTF-16 units
  if (frontMayRunOut) {
    front += back;
    back = "";
  }
  const dropped = firstCharacters(front, count);
  return { dropped, kept: { front: front.slice(dropped.length), back, chars: chars - count } };
}

/**
 * Make a prose part with the text of `queue`, and remember that queue for the part.
 * @param {ProsePart["type"]} type
 * @param {TextQueue} queue
 */
function newProsePart(type, queue) {
  const part = { type, text: queue.front + queue.back, provider_data: null, dropped_chars: 0 };
  queues.set(part, queue);
  return part;
}

/**
 * A prose part's text queue. A part that came from the gateway gets one on first use.
 * @param {ProsePart} part
 */
function queueOf(part) {
  let queue = queues.get(part);
  if (!queue) {
    queue = { front: part.text, back: "", chars: countCharacters(part.text) };
    queues.set(part, queue);
  }
  return queue;
}

/**
 * Return the message with its `text` field rebuilt from its parts. It uses `+`, because `join` would copy the text.
 * @param {Message} message
 */
function withText(message) {
  return {
    ...message,
    text: message.parts.reduce((text, part) => text + (part.type === "text" ? part.text : ""), ""),
  };
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
