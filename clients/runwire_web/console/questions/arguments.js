// Shows and edits the arguments of a call that needs approval, with nothing cut, rounded or hidden.
//
// What runs must be exactly what the person saw. The view's copy of a call falls short of that in two ways: a large
// value is cut, and JavaScript rounds a whole number past 2^53. In either case the call is fetched again, and parsed
// with a reviver that keeps each number's digits.

/** @import { Client, Question } from "../../client/index.js" */
/** @import { Reviver } from "../../client/transport/http-requests.js" */
import { asEscapedText, formatNumber, INVISIBLE_CHARACTERS } from "../base/formatting.js";
import { usePage } from "../base/page-context.js";
import { html, useEffect, useState } from "../base/preact.js";

/** An argument with more characters or more lines than these may not fit its box without scrolling. */
const LONG_CHARS = 200;
const LONG_LINES = 6;

/**
 * Whether a JSON value holds, at any depth, a whole number so large that JavaScript may have rounded it.
 * @param {unknown} value
 * @returns {boolean}
 */
function hasRoundedNumber(value) {
  if (value && typeof value === "object") return Object.values(value).some(hasRoundedNumber);
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}

/**
 * Return `value`, or throw if it holds a number that this browser has rounded.
 * @param {unknown} value
 */
function requireUnrounded(value) {
  if (hasRoundedNumber(value)) {
    throw new Error("This browser would round a number in these arguments. Use a newer one.");
  }
  return value;
}

/**
 * A reviver for display. It gives a number that JavaScript would round, such as an account's, as its digits.
 * Where the browser does not pass the digits, it gives a string which says that the number is approximate.
 * @type {Reviver}
 */
const reviveForDisplay = (_, value, context) => {
  const isRounded = typeof value === "number" && hasRoundedNumber(value);
  return isRounded ? (context?.source ?? `about ${value}`) : value;
};

/**
 * A reviver for editing. Where the browser can, it wraps each number so that `JSON.stringify` writes it as it came.
 * @type {Reviver}
 */
const reviveForEditing = (_, value, context) => {
  const canKeepSource = typeof value === "number" && context?.source;
  return canKeepSource ? /** @type {any} */ (JSON).rawJSON(context.source) : value;
};

/**
 * Fetch the uncut `tool_call` part that an approval is about.
 * @param {Client} client
 * @param {Question} question
 * @param {Reviver} reviver
 * @returns {Promise<any>}
 */
async function fetchCall(client, { run_id, call }, reviver) {
  const message = await client.run(run_id).message(String(call?.id), { reviver });
  return message.parts[0];
}

/**
 * Return an approval's call with nothing cut or rounded, as `wholeCall`. That is null until any needed fetch has
 * succeeded, and `retryFetch` tries the fetch again.
 * @param {Question} question
 */
export function useWholeCall(question) {
  const { client, tryAction } = usePage();
  const { call } = question;
  const needsFetch = call?.dropped_chars || hasRoundedNumber(call?.arguments);
  const [wholeCall, setWholeCall] = useState(needsFetch ? null : call);
  const fetchWhole = async () => setWholeCall(await fetchCall(client, question, reviveForDisplay));
  useEffect(() => {
    if (!wholeCall) fetchWhole().catch(() => {}); // the card offers to try again
  }, []);
  return { wholeCall, retryFetch: () => tryAction(fetchWhole()) };
}

/**
 * A note of an argument's length, if the argument is so long that its box may have to be scrolled.
 * @param {{text: string}} props
 */
function LengthNote({ text }) {
  const isLong = text.length > LONG_CHARS || text.split("\n").length > LONG_LINES;
  return isLong && html`<small>${formatNumber(text.length)} characters</small>`;
}

/**
 * A call's arguments as a list. Each has a box of its own and the long ones come last, so that none hides another.
 * @param {{values: unknown}} props
 */
export function ArgumentList({ values }) {
  const isObject = values && typeof values === "object" && !Array.isArray(values);
  const entries = Object.entries(isObject ? values : { arguments: values });
  const rows = entries.map(([name, value]) => ({ name: asEscapedText(name), text: asEscapedText(value) }));
  // All short arguments count as equally long, so they keep their order.
  rows.sort((a, b) => Math.max(a.text.length, LONG_CHARS) - Math.max(b.text.length, LONG_CHARS));
  return html`<dl>
    ${rows.map(
      ({ name, text }) => html`<dt>${name}<${LengthNote} text=${text} /></dt><dd><pre tabindex="0">${text}</pre></dd>`,
    )}
  </dl>`;
}

/**
 * Write a character as JSON's `\uXXXX` escapes, one for each of its UTF-16 units.
 * @param {string} character
 */
function jsonEscape(character) {
  const units = character.split("");
  return units.map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
}

/**
 * Fetch an approval's arguments as JSON text for a person to edit, with invisible characters escaped.
 * The view's copy would not do, since it has lost whether a number was written as 1 or as 1.0.
 * @param {Client} client
 * @param {Question} question
 */
export async function fetchEditableArguments(client, question) {
  const call = await fetchCall(client, question, reviveForEditing);
  const json = JSON.stringify(requireUnrounded(call.arguments), null, 2);
  return json.replace(INVISIBLE_CHARACTERS, jsonEscape);
}

/**
 * Parse the JSON text of edited arguments. If the text will not do, throw an error that tells the person why.
 * @param {string} text
 */
export function parseEditedArguments(text) {
  let edited;
  try {
    edited = JSON.parse(text, reviveForEditing);
  } catch (cause) {
    throw new Error(`The arguments are not JSON: ${/** @type {Error} */ (cause).message}`, { cause });
  }
  // The gateway would take `null` for no edit, and run the call as it was.
  if (!text.trimStart().startsWith("{")) throw new Error("The arguments must be a JSON object.");
  return /** @type {object} */ (requireUnrounded(edited));
}
