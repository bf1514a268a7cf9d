// An approval's arguments, to read and to edit, with nothing cut, rounded or hidden.
/** @import { Client, Question } from "../client/index.js" */
/** @import { Reviver } from "../client/requests.js" */
import { useSession } from "./hooks.js";
import { html, useEffect, useState } from "./preact.js";
import { literal } from "./words.js";

const LONG_CHARS = 200;
const LONG_LINES = 6;

/** @param {unknown} value @returns {boolean} */
const isRounded = (value) =>
  value && typeof value === "object"
    ? Object.values(value).some(isRounded)
    : Number.isInteger(value) && !Number.isSafeInteger(value);

/** Keeps the digits of a number that JavaScript would round, such as an account's. @type {Reviver} */
const exact = (_, value, context) =>
  typeof value === "number" && isRounded(value) ? (context?.source ?? `about ${value}`) : value;

/** Keeps each number as it was written, for `JSON.stringify`, where the browser can. @type {Reviver} */
const verbatim = (_, value, context) =>
  typeof value === "number" && context?.source ? /** @type {any} */ (JSON).rawJSON(context.source) : value;

/** @param {Client} client @param {Question} question @param {Reviver} reviver @returns {Promise<any>} */
const fetchCall = async (client, { run_id, call }, reviver) =>
  (await client.run(run_id).message(String(call?.id), { reviver })).parts[0];

/** Whether its box may have to be scrolled. @param {string} text */
const isLong = (text) => text.length > LONG_CHARS || text.split("\n").length > LONG_LINES;

/** Each has a box of its own and the long ones come last, so that none hides another. @param {{of: unknown}} props */
export function Arguments({ of }) {
  const named = of && typeof of === "object" && !Array.isArray(of) ? of : { arguments: of };
  const rows = Object.entries(named).map(([name, value]) => [literal(name), literal(value)]);
  rows.sort((a, b) => Math.max(a[1].length, LONG_CHARS) - Math.max(b[1].length, LONG_CHARS));
  /** @param {string} text */
  const size = (text) => isLong(text) && html`<small>${text.length.toLocaleString("en")} characters</small>`;
  return html`<dl>
    ${rows.map(([name, text]) => html`<dt>${name}${size(text)}</dt><dd><pre tabindex="0">${text}</pre></dd>`)}
  </dl>`;
}

/**
 * An approval's call with nothing cut or rounded, or null until that has been fetched, and a function that tries again.
 * @param {Question} question
 */
export function useWholeCall(question) {
  const { client, attempt } = useSession();
  const { call } = question;
  const [whole, setWhole] = useState(/** @type {any} */ (call?.dropped_chars || isRounded(call?.arguments) ? null : call));
  const load = async () => setWhole(await fetchCall(client, question, exact));
  useEffect(() => void (whole || load().catch(() => {})), []);
  return [whole, () => attempt(load())];
}

/** @param {unknown} value */
function unrounded(value) {
  if (isRounded(value)) throw new Error("This browser would round a number in these arguments. Use a newer one.");
  return value;
}

/** @param {string} unit */
const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/**
 * The arguments as JSON to edit. They are fetched, as a view's copy has lost whether 1 was 1.0.
 * @param {Client} client @param {Question} question
 */
export async function editableText(client, question) {
  const json = JSON.stringify(unrounded((await fetchCall(client, question, verbatim)).arguments), null, 2);
  return json.replace(/\p{Cf}/gu, (mark) => mark.split("").map(escape).join(""));
}

/** The arguments that an edited text stands for. It throws what is wrong with it. @param {string} text */
export function parseEdited(text) {
  let edited;
  try {
    edited = JSON.parse(text, verbatim);
  } catch (cause) {
    throw new Error(`The arguments are not JSON: ${/** @type {Error} */ (cause).message}`, { cause });
  }
  // The gateway would take `null` for no edit, and run the call as it was.
  if (!text.trimStart().startsWith("{")) throw new Error("The arguments must be a JSON object.");
  return /** @type {object} */ (unrounded(edited));
}
