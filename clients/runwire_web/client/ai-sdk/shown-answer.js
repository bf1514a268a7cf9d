// Keeps an outline of the answer that a page has been given, from which the gateway can go on after a lost stream.

import { RETRACTED } from "./retracted.js";

const PROSE_CHUNK = /^(text|reasoning)-(start|delta|end)$/;
/** The state in which a chunk leaves a tool call, where the chunk's type does not end in it. */
const CALL_STATES = new Map([
  ["tool-input-start", "input-streaming"],
  ["tool-input-delta", "input-streaming"],
  ["tool-approval-request", "approval-requested"],
]);
const DATA_THAT_COUNTS = [RETRACTED, "data-runwire.question"];

/** An assistant's `UIMessage` with all its prose, and without the values of its other parts. */
export class ShownAnswer {
  role = "assistant";
  /**
   * It is empty until a stream has started.
   * @type {string}
   */
  id = "";
  /** @type {Record<string, any>[]} */
  parts;

  /** @param {object[]} parts Those that the page had before the stream. */
  constructor(parts) {
    this.parts = parts.map(outlineOf);
  }

  /** @param {Record<string, any>} chunk */
  add(chunk) {
    const { type, id, toolCallId } = chunk;
    const { parts } = this;
    const [, kind, stage] = PROSE_CHUNK.exec(type) ?? [];
    if (type === "start") this.id = chunk.messageId;
    else if (type === "start-step") parts.push({ type: "step-start" });
    else if (type === "reset-step") parts.length = parts.findLastIndex((part) => part.type === "step-start") + 1;
    else if (stage === "start") parts.push({ type: kind, text: "", openId: id });
    else if (stage === "delta") this.#partWith("openId", id).text += chunk.delta;
    else if (stage === "end") delete this.#partWith("openId", id).openId;
    else if (toolCallId) {
      const call = this.#partWith("toolCallId", toolCallId, "tool");
      call.state = CALL_STATES.get(type) ?? type.slice("tool-".length);
      call.providerExecuted = chunk.providerExecuted ?? call.providerExecuted;
    } else if (/^(file$|source-|data-)/.test(type) && !chunk.transient) {
      if (id) Object.assign(this.#partWith("id", id), outlineOf(chunk));
      else parts.push(outlineOf(chunk));
    }
  }

  /**
   * The last part with a value, which is added if there is none.
   * @param {string} field
   * @param {string} value
   */
  #partWith(field, value, type = "") {
    const found = this.parts.findLast((part) => part[field] === value);
    return found ?? this.parts[this.parts.push({ type, [field]: value }) - 1];
  }
}

/** @param {Record<string, any>} part */
function outlineOf({ type, id, text, toolCallId, state, providerExecuted, data }) {
  return { type, id, text, toolCallId, state, providerExecuted, ...(DATA_THAT_COUNTS.includes(type) && { data }) };
}
