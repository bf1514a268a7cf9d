// The one place in JavaScript where events change state.
//
// An event of protocol/types.js that has no case here fails `tsc`. The tests replay the broker's own steps
// through this module, and require the same states as Python's `apply` gives.

/** @import { Event, FeedState, Message, RunState, RunSummary, Step, WorkspaceState } from "../protocol/types.js" */
import { RunwireError } from "../protocol/errors.js";
import { activityOf, countLiveBelow } from "./activity.js";
import { appendParts, appendProse, replaceData } from "./message-tail.js";

/**
 * Return the state after a step. It shares with `state` whatever the step left alone, and `state` stays as it was.
 *
 * The step must be a snapshot or the next one after `state.position`. An unknown event throws
 * `unsupported_version`.
 * @template {RunState | WorkspaceState | FeedState} S
 * @param {S | undefined} state
 * @param {Step} step
 * @returns {S}
 */
export function apply(state, { epoch, seq, events }) {
  if (!state && events[0]?.type !== "resynced") throw new RunwireError("invalid", "Apply a snapshot first.");
  /** @type {any} */
  const next = { ...state };
  const formerChildren = next.children;
  for (const event of events) Object.assign(next, changedFields(next, event));
  next.position = { epoch, seq };
  if (next.turns) next.activity = activityOf(next);
  if (next.children !== formerChildren) next.live_below = countLiveBelow(next);
  if (next.runs) next.runs = [...next.runs].sort(newestFirst);
  return next;
}

/**
 * The fields of the state that one event changes, with their new values.
 * @param {RunState & WorkspaceState & FeedState} state
 * @param {Event} event
 * @returns {Partial<RunState & WorkspaceState & FeedState>}
 */
function changedFields(state, event) {
  switch (event.type) {
    case "text_appended":
      return changeMessage(state, event.message_id, (message) =>
        appendProse(message, event.kind, event.text, state.buffer_chars),
      );
    case "parts_added":
      return changeMessage(state, event.message_id, (message) => appendParts(message, event.parts));
    case "data_replaced":
      return changeMessage(state, event.message_id, (message) => replaceData(message, event.part));
    case "message_ended":
      return setFields(state, event.message_id, { status: event.status });
    case "message_annotated":
      return setFields(state, event.message_id, { annotations: event.annotations });
    case "message_answered":
      return setFields(state, event.message_id, { ending: event.ending });
    case "questions_kept":
      return setFields(state, event.message_id, { questions: event.questions });
    case "versions_counted":
      return setFields(state, event.message_id, { version: event.version, version_count: event.version_count });
    case "message_added":
      return { messages: upsert(state.messages, "id", event.message) };
    case "message_removed":
      return { messages: without(state.messages, "id", event.message_id) };
    case "messages_paged":
      return { messages: state.messages.filter(({ id }) => !event.message_ids.includes(id)) };
    case "transcript_cut":
      return { messages: reuseMessages(state.messages, event.messages) };
    case "turn_changed":
      return { turns: upsert(state.turns, "id", event.turn) };
    case "pending_added":
    case "pending_edited":
      return { pending: upsert(state.pending, "id", event.entry) };
    case "pending_removed":
      return { pending: without(state.pending, "id", event.entry.id) };
    case "call_drafted":
      return { call_drafts: upsert(state.call_drafts, "id", event.draft) };
    case "arguments_appended":
      return {
        call_drafts: withChanged(state.call_drafts, event.draft_id, (draft) => ({
          ...draft,
          text: draft.text + event.text,
          dropped_chars: draft.dropped_chars + event.dropped_chars,
        })),
      };
    case "draft_ended":
      return { call_drafts: without(state.call_drafts, "id", event.draft_id) };
    case "call_changed":
      return { calls: upsert(state.calls, "id", event.call) };
    case "call_ended":
      return { calls: without(state.calls, "id", event.call_id) };
    case "question_opened":
      return { questions: upsert(state.questions, "id", event.question) };
    case "question_closed":
      return { questions: without(state.questions, "id", event.question_id) };
    case "child_changed":
      return { children: upsert(state.children, "run_id", event.child) };
    case "child_removed":
      return { children: without(state.children, "run_id", event.run_id) };
    case "exchange_started":
      return { generation: event.generation, turns: [] };
    case "run_stopped":
      return { generation: event.generation };
    case "queue_held":
      return { held: event.held };
    case "tools_allowed":
      return { allowed_tools: event.allowed_tools };
    case "usage_changed":
      return { usage: event.usage };
    case "run_configured": {
      const { title, metadata, labels, agents, muted, buffer_chars } = event;
      return { title, metadata, labels, agents, muted, buffer_chars };
    }
    case "run_deleted":
      return {};
    case "tab_changed":
      return { tabs: upsert(state.tabs, "id", event.tab) };
    case "tab_closed":
      return { tabs: without(state.tabs, "id", event.tab_id) };
    case "tabs_ordered":
      return { tabs: event.tab_ids.flatMap((id) => state.tabs.find((tab) => tab.id === id) ?? []) };
    case "run_listed":
      return { runs: upsert(state.runs, "id", event.run) };
    case "run_unlisted":
      return { runs: without(state.runs, "id", event.run_id) };
    case "resynced":
      return state.messages
        ? { ...event.state, messages: reuseMessages(state.messages, event.state.messages) }
        : event.state;
    default:
      void (/** @satisfies {never} */ (event)); // fails `tsc` if an event of the `Event` type has no case above
      // A newer gateway has sent this event. Skipping it would leave the state wrong.
      throw new RunwireError("unsupported_version", "The gateway is newer than this client. Upgrade the client.");
  }
}

/**
 * Order the feed's rows by the time of their last update, latest first, and then by id.
 * @param {RunSummary} a
 * @param {RunSummary} b
 */
function newestFirst(a, b) {
  return b.updated_at - a.updated_at || (a.id < b.id ? 1 : -1);
}

/**
 * The state's `messages` field, with the message of this id replaced by what `change` makes of it.
 * @param {RunState} state
 * @param {string} id
 * @param {(message: Message) => Message} change
 */
function changeMessage({ messages }, id, change) {
  return { messages: withChanged(messages, id, change) };
}

/**
 * The state's `messages` field, with some fields of one message replaced.
 * @param {RunState} state
 * @param {string} id
 * @param {Partial<Message>} fields
 */
function setFields(state, id, fields) {
  return changeMessage(state, id, (message) => ({ ...message, ...fields }));
}

/**
 * A copy of a list, with the item of this id, if it has one, replaced by what `change` makes of it.
 * @template {{id: string}} T
 * @param {readonly T[]} items
 * @param {string} id
 * @param {(item: T) => T} change
 */
function withChanged(items, id, change) {
  return items.map((item) => (item.id === id ? change(item) : item));
}

/**
 * A copy of a list in which `item` replaces the item with the same id, or comes last if there is none.
 * @template T
 * @param {readonly T[]} items
 * @param {keyof T} idField
 * @param {T} item
 */
function upsert(items, idField, item) {
  const index = items.findIndex((other) => other[idField] === item[idField]);
  return index < 0 ? [...items, item] : items.with(index, item);
}

/**
 * A copy of a list without the item that has this id.
 * @template T
 * @param {readonly T[]} items
 * @param {keyof T} idField
 * @param {string} id
 */
function without(items, idField, id) {
  return items.filter((item) => item[idField] !== id);
}

/**
 * The `fresh` messages, with each unchanged one replaced by its object from `old`.
 * A UI that compares messages with `===` then draws only those that have changed.
 * @param {readonly Message[]} old
 * @param {readonly Message[]} fresh
 */
function reuseMessages(old, fresh) {
  return fresh.map(
    (message) => old.find((known) => known.id === message.id && deepEqual(known, message)) ?? message,
  );
}

/**
 * Whether two JSON values have the same content.
 * @param {any} a
 * @param {any} b
 * @returns {boolean}
 */
function deepEqual(a, b) {
  const bothObjects = a && b && typeof a === "object" && typeof b === "object";
  if (!bothObjects) return a === b;
  const fields = Object.keys(a);
  const sameShape = Array.isArray(a) === Array.isArray(b) && fields.length === Object.keys(b).length;
  return sameShape && fields.every((field) => deepEqual(a[field], b[field]));
}
