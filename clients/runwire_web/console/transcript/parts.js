// Draws a message's files, sources and data.
// A view has only the start of a large part, so the rest is fetched on demand.

/** @import { Message, Part, Run } from "../../client/index.js" */
import { asText, excerpt, formatCount } from "../base/formatting.js";
import { usePage } from "../base/page-context.js";
import { html, useEffect, useRef, useState } from "../base/preact.js";
import { Collapsible } from "../components/collapsible.js";
import { Icon } from "../components/icons.js";
import { Isolated } from "../components/isolated.js";
import { isSafeLink } from "../markdown/render.js";

/** How many characters of its content a closed card shows. */
export const SUMMARY_CHARS = 120;
const ATTACHED_PART_TYPES = ["file", "source", "data"];
const IMAGE_MEDIA_TYPE = /^image\/(png|jpeg|gif|webp|avif|svg\+xml)$/;
/** How long the browser has to start a download before its content is freed. */
const DOWNLOAD_START_MS = 60_000;

/**
 * Have the browser save `content` as a file. The generic media type keeps it from opening the content as a page.
 * @param {BlobPart} content
 * @param {string} fileName
 */
function download(content, fileName) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_START_MS);
}

/** @param {string} base64 */
function decodeBase64(base64) {
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

/**
 * Give a part of a message with nothing cut, which is fetched if the view's copy is cut.
 * A view drops only prose parts, so the part has the same index among those of its type in the whole message.
 * @template {Part} P
 * @param {Run} run
 * @param {Message} message
 * @param {P} part
 */
async function wholePart(run, message, part) {
  if (!part.dropped_chars) return part;
  const partsOfSameType = (/** @type {Message} */ { parts }) => parts.filter(({ type }) => type === part.type);
  const index = partsOfSameType(message).indexOf(part);
  const wholeMessage = await run.message(message.id);
  return /** @type {P} */ (partsOfSameType(wholeMessage)[index]);
}

/**
 * The start of a JSON value on one line, for the summary of a card. An empty object is shown as nothing.
 * @param {{value: unknown}} props
 */
export function ValueExcerpt({ value }) {
  const text = excerpt(asText(value), SUMMARY_CHARS);
  return html`<span class="gist">${text === "{}" ? "" : text}</span>`;
}

/**
 * One JSON field of a part, under a label. If the view has only the start of it, a button downloads the whole.
 * @param {{label: string, run: Run, message: Message, part: any, field: string}} props
 */
export function PartValue({ label, run, message, part, field }) {
  const { tryAction } = usePage();
  const downloadWhole = async () => {
    const whole = await wholePart(run, message, part);
    download(asText(whole[field], 2), `${part.name}.txt`);
  };
  return html`<div class="value">
    <span class="label">${label}</span>
    <pre tabindex="0">${asText(part[field], 2)}</pre>
    ${
      part.dropped_chars > 0 &&
      html`<p class="cut">
        ${formatCount(part.dropped_chars, "more character")}
        <button class="link" onClick=${() => tryAction(downloadWhole())}>Download all</button>
      </p>`
    }
  </div>`;
}

/**
 * A small link that opens a URL in a new browser tab. A URL that is not safe to open is shown as text.
 * @param {{url: string, label: string}} props
 */
function LinkChip({ url, label }) {
  if (!isSafeLink(url)) {
    const text = label === url ? url : `${label} (${url})`;
    return html`<span class="chip"><span>${text}</span></span>`;
  }
  return html`<a class="chip" href=${url} title=${url} target="_blank" rel="noopener noreferrer">
    <${Icon} name="link" /><span>${label}</span>
  </a>`;
}

/**
 * A file whose bytes are in the message, as a download button. An image is also shown,
 * and a large image is fetched when it scrolls into sight.
 * @param {{run: Run, message: Message, part: Extract<Part, {type: "file"}>}} props
 */
function EmbeddedFile({ run, message, part }) {
  const { tryAction, showError } = usePage();
  const [base64, setBase64] = useState(part.dropped_chars ? null : part.data);
  const button = useRef(/** @type {Element} */ ({}));
  const name = part.name ?? "file";
  const isImage = IMAGE_MEDIA_TYPE.test(part.media_type);
  useEffect(() => {
    if (!isImage || !part.dropped_chars) return;
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      wholePart(run, message, part).then((file) => setBase64(file.data), showError);
    });
    observer.observe(button.current);
    return () => observer.disconnect();
  }, []);
  const downloadFile = async () => {
    const file = await wholePart(run, message, part);
    download(decodeBase64(file.data ?? ""), name);
  };
  return html`<div class="attachment">
    ${isImage && base64 && html`<img alt=${name} src="data:${part.media_type};base64,${base64}" />`}
    <button class="chip" ref=${button} aria-label="Download ${name}" onClick=${() => tryAction(downloadFile())}>
      <${Icon} name="file" /><span>${name}</span>
    </button>
  </div>`;
}

/**
 * One part of a message that is a file, a source or data.
 * @param {{run: Run, message: Message, part: Part}} props
 */
function AttachedPart({ run, message, part }) {
  switch (part.type) {
    case "file":
      return part.url
        ? html`<${LinkChip} url=${part.url} label=${part.name ?? part.url} />`
        : html`<${EmbeddedFile} ...${{ run, message, part }} />`;
    case "source":
      return html`<${LinkChip} url=${part.url} label=${part.title ?? part.url} />`;
    case "data": {
      const summary = html`<code>${part.name}</code><${ValueExcerpt} value=${part.value} />`;
      return html`<${Collapsible} kind="card" summary=${summary}>
        <${PartValue} label="Data" ...${{ run, message, part }} field="value" />
      <//>`;
    }
    default:
      return null;
  }
}

/**
 * All the files, sources and data of a message, in a row under its text.
 * @param {{run: Run, message: Message}} props
 */
export function AttachedParts({ run, message }) {
  const parts = message.parts.filter(({ type }) => ATTACHED_PART_TYPES.includes(type));
  if (!parts.length) return null;
  return html`<div class="extras">
    ${parts.map((part) => html`<${Isolated} as=${AttachedPart} ...${{ run, message, part }} />`)}
  </div>`;
}
