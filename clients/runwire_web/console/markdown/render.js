// Turns an agent's Markdown into DOM elements that can run no code and fetch nothing.

import DOMPurify from "../vendor/dompurify/purify.js";
import hljs from "../vendor/highlight/highlight.js";
import { Marked } from "../vendor/marked/marked.js";

/** @param {string} text */
function escapeHtml(text) {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * Whether a URL may become a link. Only `http`, `https` and `mailto` may, since other schemes can run code.
 * @param {string} url
 */
export function isSafeLink(url) {
  return /^(https?:\/\/|mailto:)/i.test(url);
}

const marked = new Marked({
  breaks: true,
  // HTML is not recognised at all, so it is escaped as any other text is.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    link({ href, raw, tokens }) {
      if (!isSafeLink(href)) return escapeHtml(raw);
      const content = this.parser.parseInline(tokens);
      return `<a href="${escapeHtml(href)}" target="_blank" rel="noopener noreferrer">${content}</a>`;
    },
    // An image stays text. Fetching it would tell its host whatever an agent was tricked into putting in the address.
    image: ({ raw }) => escapeHtml(raw),
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    code({ text, lang = "" }) {
      const [language = ""] = lang.split(/\s/);
      const source = text && text.replace(/\n?$/, "\n");
      const code = hljs.getLanguage(language) ? hljs.highlight(source, { language }).value : escapeHtml(source);
      const caption = `<figcaption>${escapeHtml(language)}<button type="button">Copy</button></figcaption>`;
      return `<figure>${caption}<pre tabindex="0"><code>${code}</code></pre></figure>`;
    },
  },
});

DOMPurify.setConfig({
  ALLOWED_TAGS: `a blockquote br button code del em figcaption figure h1 h2 h3 h4 h5 h6 hr li ol p pre span strong
    table tbody td th thead tr ul`.split(/\s+/),
  ALLOWED_ATTR: ["align", "class", "href", "rel", "start", "tabindex", "target", "type"],
  RETURN_DOM_FRAGMENT: true,
});

/**
 * Make `parent` show a Markdown text. Its leading elements that are unchanged stay, and so does a selection in them.
 * @param {Element} parent
 * @param {string} markdown
 */
export function drawMarkdown(parent, markdown) {
  const sanitized = /** @type {unknown} */ (DOMPurify.sanitize(marked.parse(markdown, { async: false })));
  const newBlocks = Array.from(/** @type {DocumentFragment} */ (sanitized).children);
  const oldBlocks = Array.from(parent.children);
  const firstChanged = oldBlocks.findIndex((block, index) => !block.isEqualNode(newBlocks[index] ?? null));
  const keptCount = firstChanged < 0 ? oldBlocks.length : firstChanged;
  for (const block of oldBlocks.slice(keptCount)) block.remove();
  parent.append(...newBlocks.slice(keptCount));
}
