// Draws a Markdown text that grows at its end, so that a delta costs the same however long the text is.
//
// The text is drawn in *pieces* of at most 3,000 characters, each in a `<div>` of its own, and only the last piece
// is ever drawn again. When the last piece grows too long, its start is *frozen*: drawn one final time, up to a
// *seam* that disturbs the Markdown as little as possible. A code block or a table that crosses a seam is opened
// again in the next piece.

/** @import { CutPoint } from "../../client/replicas/code-blocks.js" */
import { cutPointAfter, visibleText } from "../../client/replicas/code-blocks.js";
import { COPIED_MS, copyToClipboard } from "../base/dom.js";
import { html, useLayoutEffect, useRef } from "../base/preact.js";
import { drawMarkdown } from "./render.js";

const MAX_PIECE_CHARS = 3000;
/** A seam that would leave a piece no longer than this is passed over for a worse seam further on. */
const MIN_PIECE_CHARS = MAX_PIECE_CHARS / 8;
/** A finished text of at most this length is drawn as one piece. */
const MAX_SEAMLESS_CHARS = 30_000;

/** The kinds of seam, best first. Each pattern matches a text up to its last seam of that kind. */
const SEAMS = [
  /^.*\n\n(?=[^\s\d*+-])/s, // before a block that is no list item
  /^.*\n\n(?=\S)/s, // before any block
  /^.*\n(?=\S)/s, // before a line that is not indented
  /^.*\n/s, // after any line
  /^.*\s/s, // after a word
  /^.*[^\ud800-\udbff]/s, // anywhere but inside a surrogate pair
];

/** Matches a table that reaches the very end of a text, and captures its header row and the rule under that. */
const TABLE_AT_END = /^(\|.*\n\|[-:| ]+\n)(\|.*\n)*$(?![^])/m;

/**
 * The cut point of a text that has lost nothing of its start.
 * @type {CutPoint}
 */
const TEXT_START = { open_fence: null, cut_line: "" };

/**
 * Whether a text is drawn as one piece, so that no list or table has a seam. A finished text of a usual size is.
 * @param {string} text
 * @param {boolean} streaming
 */
function isSeamless(text, streaming) {
  return !streaming && text.length <= MAX_SEAMLESS_CHARS;
}

/**
 * The start of a text, up to the best seam that leaves a piece of a good size.
 * @param {string} text
 */
function firstPiece(text) {
  const longest = text.slice(0, MAX_PIECE_CHARS);
  const candidates = SEAMS.map((seam) => seam.exec(longest)?.[0] ?? "");
  return candidates.find((piece) => piece.length > MIN_PIECE_CHARS) ?? longest;
}

/** Draws one growing text into an element, piece by piece, and remembers how much of it is frozen. */
class PieceRenderer {
  #root;
  /** The cut point at which the last piece starts. */
  #cutPoint;
  /** The element of the last piece. */
  #lastElement = document.createElement("div");
  #frozenChars = 0;
  /** If the frozen text ends in a table, that table's header, which the next piece repeats. */
  #tableHeader = "";

  /**
   * @param {Element} root The element to draw in. Its content is replaced.
   * @param {CutPoint} start
   */
  constructor(root, start) {
    this.#root = root;
    this.#cutPoint = start;
    root.replaceChildren(this.#lastElement);
  }

  /**
   * Bring the drawing up to date with `text`, which must start with the text of the last call.
   * @param {string} text
   * @param {boolean} streaming
   */
  draw(text, streaming) {
    const maxChars = isSeamless(text, streaming) ? Infinity : MAX_PIECE_CHARS;
    while (text.length - this.#frozenChars > maxChars) {
      this.#freeze(firstPiece(text.slice(this.#frozenChars)));
    }
    this.#drawLastPiece(text.slice(this.#frozenChars), streaming);
  }

  /**
   * Draw a piece for the last time, and start the element of the next piece.
   * @param {string} piece
   */
  #freeze(piece) {
    const markdown = this.#drawLastPiece(piece, false);
    this.#cutPoint = cutPointAfter(this.#cutPoint, piece);
    this.#frozenChars += piece.length;
    const inCodeBlock = Boolean(this.#cutPoint.open_fence);
    this.#tableHeader = inCodeBlock ? "" : (TABLE_AT_END.exec(markdown)?.[1] ?? "");
    const inVisibleCodeBlock = inCodeBlock && this.#visibleText("x", false) !== "";
    if (this.#lastElement.firstChild) this.#lastElement = this.#root.appendChild(document.createElement("div"));
    this.#lastElement.className = inVisibleCodeBlock ? "continues" : "";
  }

  /**
   * Draw a piece into the last element, and return the Markdown that was drawn.
   * @param {string} piece
   * @param {boolean} streaming
   */
  #drawLastPiece(piece, streaming) {
    const repeatedHeader = piece.startsWith("|") ? this.#tableHeader : "";
    const markdown = repeatedHeader + this.#visibleText(piece, streaming);
    drawMarkdown(this.#lastElement, markdown);
    return markdown;
  }

  /**
   * What a reader should see of a text that directly follows the frozen pieces.
   * @param {string} text
   * @param {boolean} streaming
   */
  #visibleText(text, streaming) {
    return visibleText({ ...this.#cutPoint, text, status: streaming ? "streaming" : "complete" });
  }
}

/**
 * The element in the next piece that continues this code block, or null if the block ends here.
 * @param {Element} codeBlock
 */
function continuationOf(codeBlock) {
  const endsItsPiece = !codeBlock.nextElementSibling;
  const nextPiece = codeBlock.parentElement?.nextElementSibling;
  return endsItsPiece && nextPiece?.matches(".continues") ? nextPiece.querySelector("figure") : null;
}

/**
 * If a click was on a code block's Copy button, copy that block's code from all the pieces that it spans.
 * @param {MouseEvent} event
 */
function copyCodeBlock({ target }) {
  if (!(target instanceof HTMLButtonElement)) return;
  let code = "";
  for (let block = target.closest("figure"); block; block = continuationOf(block)) {
    code += block.querySelector("code")?.textContent;
  }
  copyToClipboard(code);
  target.textContent = "Copied";
  setTimeout(() => {
    target.textContent = "Copy";
  }, COPIED_MS);
}

/**
 * A Markdown text that may still be streaming, without its hidden code blocks.
 * @param {object} props
 * @param {string} props.text It may only grow at its end, for as long as `start` is the same object.
 * @param {CutPoint} [props.start] Where `text` starts, if the message's start was dropped.
 * @param {boolean} props.streaming
 */
export function Prose({ text, start = TEXT_START, streaming }) {
  const root = useRef(/** @type {Element} */ ({}));
  const renderer = useRef(/** @type {PieceRenderer | null} */ (null));
  useLayoutEffect(() => {
    renderer.current = new PieceRenderer(root.current, start);
  }, [start, isSeamless(text, streaming)]);
  useLayoutEffect(() => renderer.current?.draw(text, streaming), [text, start, streaming]);
  return html`<div class="prose" ref=${root} onClick=${copyCodeBlock} />`;
}
