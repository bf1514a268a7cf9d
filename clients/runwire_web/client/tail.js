// The end of a streaming message: all that a view keeps of a long one.

/** @import { Message, Part } from "./types.js" */
import { countCharacters, firstCharacters } from "./characters.js";
import { advance } from "./fences.js";

/** @typedef {Extract<Part, {type: "text" | "reasoning"}>} Prose */

/**
 * A part's text as a queue. Engines join strings without copying, but copy the whole of a joined string
 * to cut it. So deltas join `back`, cuts come off `front`, and `back` is copied once, when `front` runs out.
 * @typedef {{front: string, back: string, size: number}} Queue
 */

const PART_BYTES = 32;
const FEWEST_PARTS = 16;

/** @type {WeakMap<Prose, Queue>} */
const queues = new WeakMap();

/**
 * @param {Message} message
 * @param {"text" | "reasoning"} kind
 * @param {string} text
 * @param {number} keepChars
 * @returns {Message}
 */
export function write(message, kind, text, keepChars) {
  const parts = [...message.parts];
  const last = parts.at(-1)?.type === kind ? /** @type {Prose} */ (parts.pop()) : null;
  const { front, back, size } = last ? queueOf(last) : { front: "", back: "", size: 0 };
  parts.push(prose(kind, { front, back: back + text, size: size + countCharacters(text) }));
  return withText(trim({ ...message, parts }, keepChars));
}

/**
 * @param {Message} message
 * @param {readonly Part[]} parts
 * @returns {Message}
 */
export function add(message, parts) {
  const dropped_chars = message.dropped_chars + sum(parts.map((part) => part.dropped_chars ?? 0));
  return withText({ ...message, parts: [...message.parts, ...parts], dropped_chars });
}

/**
 * Drop prose from the start until `keepChars` remain, in few enough parts.
 * @param {Message} message
 * @param {number} keepChars
 * @returns {Message}
 */
function trim(message, keepChars) {
  const sizes = message.parts.filter(isProse).map((part) => queueOf(part).size);
  const mostParts = Math.max(FEWEST_PARTS, Math.floor(keepChars / PART_BYTES));
  let excess = Math.max(sum(sizes) - keepChars, sum(sizes.slice(0, -mostParts)));
  if (excess <= 0) return message;
  const trimmed = { ...message, dropped_chars: message.dropped_chars + excess };
  trimmed.parts = message.parts.flatMap((part) => {
    if (!excess || !isProse(part)) return part;
    const count = Math.min(excess, queueOf(part).size);
    const { gone, kept } = cut(queueOf(part), count);
    excess -= count;
    if (part.type === "text") Object.assign(trimmed, advance(trimmed, gone));
    return kept.size ? prose(part.type, kept) : [];
  });
  return trimmed;
}

/**
 * @param {Queue} queue
 * @param {number} count
 */
function cut({ front, back, size }, count) {
  if (front.length < 2 * count) [front, back] = [front + back, ""];
  const gone = firstCharacters(front, count);
  return { gone, kept: { front: front.slice(gone.length), back, size: size - count } };
}

/**
 * @param {Prose["type"]} type
 * @param {Queue} queue
 */
function prose(type, queue) {
  const part = { type, text: queue.front + queue.back, provider_data: null, dropped_chars: 0 };
  queues.set(part, queue);
  return part;
}

/** @param {Prose} part */
function queueOf(part) {
  let queue = queues.get(part);
  if (!queue) queues.set(part, (queue = { front: part.text, back: "", size: countCharacters(part.text) }));
  return queue;
}

/**
 * `join` would copy the text.
 * @param {Message} message
 */
function withText(message) {
  return {
    ...message,
    text: message.parts.reduce((text, part) => text + (part.type === "text" ? part.text : ""), ""),
  };
}

/** @param {Part} part */
function isProse(part) {
  return part.type === "text" || part.type === "reasoning";
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
