// Hides what the run has taken back, on the versions of the AI SDK that cannot remove a part from a message.

/** @import { UIMessage } from "ai" */

export const RETRACTED = "data-runwire.retracted";

/**
 * Give `messages` without the parts that the gateway has marked as void. Other messages keep their identity.
 * @template {UIMessage} M
 * @param {M[]} messages
 * @returns {M[]}
 */
export function withoutRetracted(messages) {
  return messages.map((message) =>
    message.parts.some((part) => part.type === RETRACTED) ? { ...message, parts: keptOf(message.parts) } : message,
  );
}

/**
 * A mark voids the parts back to the start of the step, or to the last call. Its data names the drafts of calls.
 * @param {any[]} parts
 */
function keptOf(parts) {
  /** @type {any[]} */
  const kept = [];
  for (const part of parts) {
    const isVoid = (/** @type {any} */ { type, toolCallId }) =>
      type !== "step-start" && (!toolCallId || part.data.includes(toolCallId));
    if (part.type !== RETRACTED) kept.push(part);
    else while (kept.length && isVoid(kept.at(-1))) kept.pop();
  }
  return kept;
}
