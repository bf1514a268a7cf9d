// The list of a run's messages and tool calls. It starts with the view's recent messages, and pages older ones in.

/** @import { Message, Run, RunState, View } from "../../client/index.js" */
import { speakerName } from "../base/labels.js";
import { usePage } from "../base/page-context.js";
import { html } from "../base/preact.js";
import { Isolated } from "../components/isolated.js";
import { AssistantMessage, ContextMessage, UserMessage } from "./messages.js";
import { usePagedMessages } from "./paged-messages.js";
import { ToolCallCard, toolResultOf } from "./tool-call.js";

/**
 * The last message that belongs to the run's own conversation, which leaves out messages that went to a sub-agent.
 * @param {readonly Message[]} messages
 */
export function lastOwnMessage(messages) {
  return messages.findLast((message) => !message.to_run_id);
}

/**
 * List what the transcript draws, as props for `Isolated`: one item for each message and one for each tool call.
 * A tool's result is drawn with its call, and is an item of its own only if that call is not among the messages.
 * @param {Run} run
 * @param {RunState} state
 * @param {readonly Message[]} messages
 */
function transcriptItems(run, state, messages) {
  const toolMessages = messages.filter(({ role }) => role === "tool");
  const undrawnResults = new Map(toolMessages.map((message) => [toolResultOf(message)?.call_id, message]));
  const pendingResults = new Map(state.pending.map((entry) => [entry.call_id, entry]));
  const openCalls = new Map(state.calls.map((call) => [call.id, call]));
  const callsToApprove = new Set(state.questions.map(({ call }) => call?.id));
  const lastMessage = state.activity === "idle" ? lastOwnMessage(messages) : null;
  const items = [];
  let previousSpeaker = null;
  for (const message of messages) {
    const common = { key: message.id, run, message };
    if (message.role === "tool") {
      const lacksCall = undrawnResults.has(toolResultOf(message)?.call_id);
      if (lacksCall) items.push({ as: ToolCallCard, key: message.id, run, resultMessage: message });
      continue;
    }
    if (message.role === "assistant") {
      const continues = previousSpeaker === speakerName(message);
      items.push({ as: AssistantMessage, ...common, continues, isLast: message === lastMessage });
    } else if (message.role === "user") {
      items.push({ as: UserMessage, ...common, severalAgents: state.agents.length > 1 });
    } else {
      items.push({ as: ContextMessage, ...common });
    }
    previousSpeaker = message.role === "assistant" ? speakerName(message) : null;
    for (const part of message.parts) {
      if (part.type !== "tool_call" || !part.id) continue;
      items.push({
        as: ToolCallCard,
        ...common,
        key: `call ${part.id}`,
        call: part,
        resultMessage: undrawnResults.get(part.id),
        pendingResult: pendingResults.get(part.id),
        openCall: openCalls.get(part.id),
        needsApproval: callsToApprove.has(part.id),
      });
      undrawnResults.delete(part.id);
    }
  }
  return items;
}

/**
 * A run's messages and tool calls, under a button that loads earlier ones if there are any.
 * @param {{run: Run, view: View<RunState | null>, state: RunState}} props
 */
export function Transcript({ run, view, state }) {
  const { tryAction } = usePage();
  const { messages, loadEarlier } = usePagedMessages(run, view, state);
  /**
   * Load a page of earlier messages, and scroll so that the message which was first stays where it is on the screen.
   * @param {{currentTarget: Element}} event
   */
  const showEarlier = async ({ currentTarget: button }) => {
    const first = button.nextElementSibling;
    const topBefore = first?.getBoundingClientRect().top ?? 0;
    const loaded = loadEarlier && (await tryAction(loadEarlier()));
    if (!loaded || !first) return;
    requestAnimationFrame(() => {
      const shiftPx = first.getBoundingClientRect().top - topBefore;
      first.closest(".scroller")?.scrollBy(0, shiftPx);
    });
  };
  return html`
    ${loadEarlier && html`<button key="earlier" class="earlier" onClick=${showEarlier}>Show earlier messages</button>`}
    ${transcriptItems(run, state, messages).map((item) => html`<${Isolated} ...${item} />`)}
  `;
}
