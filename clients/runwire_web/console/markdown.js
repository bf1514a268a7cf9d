// Markdown from an agent, as elements that can run nothing and fetch nothing.
import DOMPurify from "./vendor/dompurify/purify.js";
import hljs from "./vendor/highlight/highlight.js";
import { Marked } from "./vendor/marked/marked.js";

/** @param {string} text */
const escaped = (text) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

/** @param {string} url */
export const isWebLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

/** @param {string} url @param {string} content */
const anchor = (url, content) => `<a href="${escaped(url)}" target="_blank" rel="noopener noreferrer">${content}</a>`;

const marked = new Marked({
  breaks: true,
  // HTML is not recognised at all, so it is escaped as any other text is.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    link({ href, raw, tokens }) {
      return isWebLink(href) ? anchor(href, this.parser.parseInline(tokens)) : escaped(raw);
    },
    // Fetching an image would tell its host whatever an agent was tricked into putting in the address.
    image: ({ raw }) => escaped(raw),
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    code({ text, lang = "" }) {
      const [language = ""] = lang.split(/\s/);
      const lines = text && text.replace(/\n?$/, "\n");
      const code = hljs.getLanguage(language) ? hljs.highlight(lines, { language }).value : escaped(lines);
      const caption = `<figcaption>${escaped(language)}<button type="button">Copy</button></figcaption>`;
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
 * Make `parent` show `text`. Blocks that are the same stay, and so does a selection in them.
 * @param {Element} parent
 * @param {string} text
 */
export function drawMarkdown(parent, text) {
  const clean = /** @type {unknown} */ (DOMPurify.sanitize(marked.parse(text, { async: false })));
  const blocks = [.../** @type {DocumentFragment} */ (clean).children];
  const old = [...parent.children];
  const same = old.findIndex((block, index) => !block.isEqualNode(blocks[index] ?? null));
  const kept = same < 0 ? old.length : same;
  for (const block of old.slice(kept)) block.remove();
  parent.append(...blocks.slice(kept));
}
