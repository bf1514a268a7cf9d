// Draws a tool call together with its result, as one card of the transcript.

/** @import { CallState, Message, Part, Pending, Run } from "../../client/index.js" */
import { html } from "../base/preact.js";
import { ActivityIcon } from "../components/activity.js";
import { Collapsible } from "../components/collapsible.js";
import { Icon } from "../components/icons.js";
import { AttachedParts, PartValue, ValueExcerpt } from "./parts.js";

/**
 * The `tool_result` part of a message, if it has one.
 * @param {Message | undefined} message
 */
export function toolResultOf(message) {
  return message?.parts.find((part) => part.type === "tool_result");
}

/**
 * Choose the icon and the words that say how a tool call stands.
 * @param {{is_error: boolean} | undefined} outcome The call's result, once it has one.
 * @param {boolean | undefined} needsApproval
 * @param {CallState | undefined} openCall
 */
function callStatus(outcome, needsApproval, openCall) {
  if (outcome?.is_error) return { icon: html`<${Icon} name="warning" />`, label: "Failed" };
  if (outcome) return { icon: html`<${Icon} name="check" />`, label: "Done" };
  if (needsApproval) return { icon: html`<${ActivityIcon} activity="waiting_for_user" />`, label: "Needs approval" };
  const icon = html`<${ActivityIcon} activity="working" />`;
  if (openCall?.client) return { icon, label: openCall.claimed ? "Running on a screen" : "Waiting for a screen" };
  return { icon, label: openCall?.progress ?? "Running" };
}

/**
 * A card with a tool call's name and status, which unfolds to its arguments and its result.
 * The files that the tool gave are under the card, so that they show while it is folded.
 * The result is missing until it is in, and the call is missing if it is on an earlier page of the transcript.
 * @param {object} props
 * @param {Run} props.run
 * @param {Message} [props.message] The message that holds the call.
 * @param {Extract<Part, {type: "tool_call"}>} [props.call]
 * @param {Message} [props.resultMessage] The message that holds the result.
 * @param {Pending} [props.pendingResult] The result, while it waits for the rest of its round.
 * @param {CallState} [props.openCall] How the call stands, until it has a result.
 * @param {boolean} [props.needsApproval]
 */
export function ToolCallCard({ run, message, call, resultMessage, pendingResult, openCall, needsApproval }) {
  const result = toolResultOf(resultMessage);
  const status = callStatus(result ?? pendingResult, needsApproval, openCall);
  const summary = html`
    ${status.icon}
    <code>${(call ?? result)?.name}</code>
    <${ValueExcerpt} value=${call && !result?.edited ? call.arguments : ""} />
    ${result?.edited && html`<span class="tag">Arguments edited</span>`}
    <span class="state">${status.label}</span>
  `;
  const argumentsLabel = result?.edited ? "Arguments before the edit" : "Arguments";
  return html`<${Collapsible} kind="card tool" summary=${summary}>
    ${call && html`<${PartValue} label=${argumentsLabel} ...${{ run, message }} part=${call} field="arguments" />`}
    ${result && html`<${PartValue} label="Result" run=${run} message=${resultMessage} part=${result} field="output" />`}
    ${
      !result &&
      pendingResult &&
      html`<div class="value"><span class="label">Result</span><pre>${pendingResult.text}</pre></div>`
    }
  <//>
  ${resultMessage && html`<${AttachedParts} run=${run} message=${resultMessage} />`}`;
}
