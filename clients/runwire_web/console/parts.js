// Everything in a message that is not prose.
/** @import { Message, Part, Pending, Run } from "../client/index.js" */
/** @typedef {Extract<Part, {type: "file"}>} FilePart */
import { useSession } from "./hooks.js";
import { isWebLink } from "./markdown.js";
import { html, useEffect, useRef, useState } from "./preact.js";
import { Activity, Fold, Icon } from "./widgets.js";
import { asText, count, gist } from "./words.js";

const IMAGES = /^image\/(png|jpeg|gif|webp|avif|svg\+xml)$/;

/** The type keeps a browser from ever opening the content as a page. @param {BlobPart} content @param {string} name */
function download(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} base64 */
const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/**
 * A function that fetches this part uncut. Only prose ever leaves a message, so its rank among its kind finds it.
 * @template {Part} P
 * @param {Run} run @param {Message} message @param {P} part
 */
const wholeOf = (run, message, part) => async () => {
  if (!part.dropped_chars) return part;
  const alike = (/** @type {Message} */ { parts }) => parts.filter(({ type }) => type === part.type);
  return /** @type {P} */ (alike(await run.message(message.id))[alike(message).indexOf(part)]);
};

/** @param {{of: unknown}} props */
const Gist = ({ of }) => html`<span class="gist">${gist(asText(of), 120).replace(/^\{\}$/, "")}</span>`;

/** @param {{url: string, children: unknown}} props */
const Link = ({ url, children }) =>
  isWebLink(url)
    ? html`<a class="chip" href=${url} title=${url} target="_blank" rel="noopener noreferrer">
        <${Icon} name="link" /><span>${children}</span>
      </a>`
    : html`<span class="chip"><span>${children === url ? url : `${children} (${url})`}</span></span>`;

/** @param {{part: FilePart, whole: () => Promise<FilePart>}} props */
function Attachment({ part, whole }) {
  const { attempt, report } = useSession();
  const [data, setData] = useState(part.dropped_chars ? null : part.data);
  const button = useRef(/** @type {Element} */ ({}));
  const name = part.name ?? "file";
  const isImage = IMAGES.test(part.media_type);
  useEffect(() => {
    if (!isImage || !part.dropped_chars) return;
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      whole().then((file) => setData(file.data), report);
    });
    observer.observe(button.current);
    return () => observer.disconnect();
  }, []);
  const save = () => attempt(whole().then((file) => download(bytesOf(file.data ?? ""), name)));
  return html`<div class="attachment">
    ${isImage && data && html`<img alt=${name} src="data:${part.media_type};base64,${data}" />`}
    <button class="chip" ref=${button} aria-label="Download ${name}" onClick=${save}>
      <${Icon} name="file" /><span>${name}</span>
    </button>
  </div>`;
}

/**
 * A JSON value of a part. Of a large one the view has only the start, and the rest is a download.
 * @param {{label: string, run: Run, message: Message, part: any, field: string}} props
 */
function Value({ label, run, message, part, field }) {
  const { attempt } = useSession();
  const save = async () => download(asText((await wholeOf(run, message, part)())[field], 2), `${part.name}.txt`);
  return html`<div class="value">
    <span class="label">${label}</span>
    <pre tabindex="0">${asText(part[field], 2)}</pre>
    ${
      part.dropped_chars > 0 &&
      html`<p class="cut">
      ${count(part.dropped_chars, "more character")}
      <button class="link" onClick=${() => attempt(save())}>Download all</button>
    </p>`
    }
  </div>`;
}

/** A file, a source or data. @param {{run: Run, message: Message, part: Part}} props */
export function Extra({ run, message, part }) {
  switch (part.type) {
    case "file":
      return part.url
        ? html`<${Link} url=${part.url}>${part.name ?? part.url}<//>`
        : html`<${Attachment} part=${part} whole=${wholeOf(run, message, part)} />`;
    case "source":
      return html`<${Link} url=${part.url}>${part.title ?? part.url}<//>`;
    case "data":
      return html`<${Fold} kind="card" summary=${html`<code>${part.name}</code><${Gist} of=${part.value} />`}>
        <${Value} label="Data" ...${{ run, message, part }} field="value" />
      <//>`;
    default:
      return null;
  }
}

/**
 * A call and what came of it. Either may be missing: the result is not in yet, or the call is on an earlier page.
 * @param {object} props
 * @param {Run} props.run
 * @param {Message} [props.message] The message that holds the call.
 * @param {Extract<Part, {type: "tool_call"}>} [props.call]
 * @param {Message} [props.answer] The message that holds the result.
 * @param {Pending} [props.entry] The result, while it waits for the rest of its round.
 * @param {string | null} [props.progress]
 * @param {boolean} [props.asking]
 */
export function ToolCall({ run, message, call, answer, entry, progress, asking }) {
  const result = answer?.parts.find((part) => part.type === "tool_result");
  const outcome = result ?? entry;
  const status = outcome ? (outcome.is_error ? "Failed" : "Done") : asking ? "Needs approval" : (progress ?? "Running");
  const summary = html`
    ${
      outcome
        ? html`<${Icon} name=${outcome.is_error ? "warning" : "check"} />`
        : html`<${Activity} activity=${asking ? "waiting_for_user" : "working"} />`
    }
    <code>${(call ?? result)?.name}</code>
    <${Gist} of=${call && !result?.edited ? call.arguments : ""} />
    ${result?.edited && html`<span class="tag">Arguments edited</span>`}
    <span class="state">${status}</span>
  `;
  const label = result?.edited ? "Arguments before the edit" : "Arguments";
  return html`<${Fold} kind="card tool" summary=${summary}>
    ${call && html`<${Value} label=${label} ...${{ run, message }} part=${call} field="arguments" />`}
    ${result && html`<${Value} label="Result" run=${run} message=${answer} part=${result} field="output" />`}
    ${!result && entry && html`<div class="value"><span class="label">Result</span><pre>${entry.text}</pre></div>`}
  <//>`;
}
