// A text that grows at its end. It is drawn in pieces, and only the last piece is ever drawn again,
// so a delta costs the same however long the answer is.
/** @import { Message } from "../client/index.js" */
import { advance } from "../client/fences.js";
import { visibleText } from "../client/index.js";
import { drawMarkdown } from "./markdown.js";
import { html, useLayoutEffect, useRef } from "./preact.js";
import { copy } from "./widgets.js";

const PIECE_CHARS = 3000;
/** A finished text of a usual size is drawn once more as one piece, so that no list or table has a seam. */
const isWhole = (/** @type {string} */ text, /** @type {boolean} */ streaming) => !streaming && text.length <= 30_000;

/**
 * A place in a text, with what is needed to read on from there.
 * @typedef {Pick<Message, "open_fence" | "cut_line">} Cut
 */

/** @type {Cut} */
export const START = { open_fence: null, cut_line: "" };

const NO_HALF_EMOJI = /^.*[^\ud800-\udbff]/s;
/** Where to end a piece: before a new block if possible, else after a line, else after a word. */
const SEAMS = [/^.*\n\n(?=[^\s\d*+-])/s, /^.*\n\n(?=\S)/s, /^.*\n(?=\S)/s, /^.*\n/s, /^.*\s/s, NO_HALF_EMOJI];

/** @param {string} text */
function firstPiece(text) {
  const most = text.slice(0, PIECE_CHARS);
  return SEAMS.map((seam) => seam.exec(most)?.[0]).find((piece) => piece && piece.length > PIECE_CHARS / 8) ?? most;
}

/** The head of the table that `markdown` ends in, for the next piece to repeat. @param {string} markdown */
const openTable = (markdown) => /^(\|.*\n\|[-:| ]+\n)(\|.*\n)*$(?![^])/m.exec(markdown)?.[1] ?? "";

class Pieces {
  #root;
  #cut;
  #last = document.createElement("div");
  #settledChars = 0;
  #tableHead = "";

  /** @param {Element} root @param {Cut} cut */
  constructor(root, cut) {
    this.#root = root;
    this.#cut = cut;
    root.replaceChildren(this.#last);
  }

  /** @param {string} text @param {boolean} streaming */
  draw(text, streaming) {
    const most = isWhole(text, streaming) ? Infinity : PIECE_CHARS;
    while (text.length - this.#settledChars > most) this.#settle(firstPiece(text.slice(this.#settledChars)));
    this.#fill(text.slice(this.#settledChars), streaming);
  }

  /** @param {string} piece */
  #settle(piece) {
    const markdown = this.#fill(piece, false);
    this.#cut = advance(this.#cut, piece);
    const { open_fence } = this.#cut;
    this.#tableHead = open_fence ? "" : openTable(markdown);
    this.#settledChars += piece.length;
    const continues = open_fence && this.#visible("x", false) !== "";
    if (this.#last.firstChild) this.#last = this.#root.appendChild(document.createElement("div"));
    this.#last.className = continues ? "continues" : "";
  }

  /** @param {string} piece @param {boolean} streaming */
  #fill(piece, streaming) {
    const markdown = (piece.startsWith("|") ? this.#tableHead : "") + this.#visible(piece, streaming);
    drawMarkdown(this.#last, markdown);
    return markdown;
  }

  /** @param {string} text @param {boolean} streaming */
  #visible(text, streaming) {
    return visibleText({ ...this.#cut, text, status: streaming ? "streaming" : "complete" });
  }
}

/** Copy the code block whose button was pressed, from all the pieces that it spans. @param {MouseEvent} event */
function copyCode({ target }) {
  if (!(target instanceof HTMLButtonElement)) return;
  let code = "";
  for (let block = target.closest("figure"); block;) {
    code += block.querySelector("code")?.textContent;
    const next = block.nextElementSibling ? null : block.parentElement?.nextElementSibling;
    block = next?.matches(".continues") ? next.querySelector("figure") : null;
  }
  copy(code);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
}

/**
 * `text` may only grow while `from`, the place where it starts, stays the same object.
 * @param {{text: string, from: Cut, streaming: boolean}} props
 */
export function Prose({ text, from, streaming }) {
  const root = useRef(/** @type {Element} */ ({}));
  const pieces = useRef(/** @type {Pieces | null} */ (null));
  useLayoutEffect(() => {
    pieces.current = new Pieces(root.current, from);
  }, [from, isWhole(text, streaming)]);
  useLayoutEffect(() => pieces.current?.draw(text, streaming), [text, from, streaming]);
  return html`<div class="prose" ref=${root} onClick=${copyCode} />`;
}

/**
 * All the prose that this page has seen of a message.
 * @typedef {object} Seen
 * @property {Message} message The latest copy.
 * @property {{text: string, reasoning: string}} passed What has left the view's buffer since the page first saw it.
 * @property {Cut} from Where that starts.
 * @property {number} missing The characters before it.
 */

/** @param {Message} message */
const droppedProse = (message) =>
  message.parts.reduce((chars, part) => chars - (part.dropped_chars ?? 0), message.dropped_chars);

/** @param {Seen | undefined} seen @param {Message} message @returns {Seen} */
function follow(seen, message) {
  let gone = seen ? droppedProse(message) - droppedProse(seen.message) : 0;
  const passed = { text: "", reasoning: "", ...seen?.passed };
  for (const part of seen?.message.parts ?? []) {
    if (gone <= 0 || (part.type !== "text" && part.type !== "reasoning")) continue;
    const points = [...part.text.slice(0, 2 * gone)].slice(0, gone);
    passed[part.type] += points.join("");
    gone -= points.length;
  }
  if (seen && !gone) return { ...seen, message, passed };
  const from = { open_fence: message.open_fence, cut_line: message.cut_line };
  return { message, passed: { text: "", reasoning: "" }, from, missing: droppedProse(message) };
}

/**
 * A message's text and reasoning. Past the buffer's cap a view loses a message's start as its end grows.
 * This keeps that start, so that what has been drawn need not move.
 * @param {Message} message
 */
export function useProse(message) {
  const seen = useRef(/** @type {Seen | undefined} */ (undefined));
  const { passed, from, missing } = (seen.current = follow(seen.current, message));
  const prose = { ...passed };
  for (const part of message.parts) {
    if (part.type === "text" || part.type === "reasoning") prose[part.type] += part.text;
  }
  return { ...prose, from, missing };
}
