// How events change state. Generated fixtures hold this to the broker's own `apply`.

/** @import { Event, FeedState, Message, RunState, RunSummary, Step, WorkspaceState } from "./types.js" */
import { RunwireError } from "./errors.js";
import { add, write } from "./tail.js";

const TERMINAL = ["completed", "failed", "stopped", "superseded"];

/**
 * The state after a step. It shares with `state` whatever the step left alone, and `state` stays as it was.
 *
 * The step must be a snapshot or the next one after `state.position`. An unknown event throws
 * `unsupported_version`.
 * @template {RunState | WorkspaceState | FeedState} S
 * @param {S | undefined} state
 * @param {Step} step
 * @returns {S}
 */
export function apply(state, { epoch, seq, events }) {
  /** @type {any} */
  const next = { ...state };
  if (!state && events[0]?.type !== "resynced") throw new RunwireError("invalid", "Apply a snapshot first.");
  for (const event of events) Object.assign(next, changes(next, event));
  next.position = { epoch, seq };
  if (next.turns) next.activity = activity(next);
  if (next.children !== /** @type {any} */ (state)?.children) next.live_below = liveBelow(next);
  if (next.runs) next.runs = [...next.runs].sort(newestFirst);
  return next;
}

/**
 * @param {RunState & WorkspaceState & FeedState} state
 * @param {Event} event
 * @returns {Partial<RunState & WorkspaceState & FeedState>}
 */
function changes(state, event) {
  switch (event.type) {
    case "text_appended":
      return edit(state, event.message_id, (message) =>
        write(message, event.kind, event.text, state.buffer_chars),
      );
    case "parts_added":
      return edit(state, event.message_id, (message) => add(message, event.parts));
    case "message_ended":
      return edit(state, event.message_id, (message) => ({ ...message, status: event.status }));
    case "message_added":
      return { messages: put(state.messages, "id", event.message) };
    case "message_removed":
      return { messages: drop(state.messages, "id", event.message_id) };
    case "messages_paged":
      return { messages: state.messages.filter(({ id }) => !event.message_ids.includes(id)) };
    case "transcript_cut":
      return { messages: reuse(state.messages, event.messages) };
    case "turn_changed":
      return { turns: put(state.turns, "id", event.turn) };
    case "pending_added":
    case "pending_edited":
      return { pending: put(state.pending, "id", event.entry) };
    case "pending_removed":
      return { pending: drop(state.pending, "id", event.entry.id) };
    case "call_changed":
      return { calls: put(state.calls, "id", event.call) };
    case "call_ended":
      return { calls: drop(state.calls, "id", event.call_id) };
    case "question_opened":
      return { questions: put(state.questions, "id", event.question) };
    case "question_closed":
      return { questions: drop(state.questions, "id", event.question_id) };
    case "child_changed":
      return { children: put(state.children, "run_id", event.child) };
    case "child_removed":
      return { children: drop(state.children, "run_id", event.run_id) };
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
      const { title, metadata, agents, muted, buffer_chars } = event;
      return { title, metadata, agents, muted, buffer_chars };
    }
    case "run_deleted":
      return {};
    case "tab_changed":
      return { tabs: put(state.tabs, "id", event.tab) };
    case "tab_closed":
      return { tabs: drop(state.tabs, "id", event.tab_id) };
    case "tabs_ordered":
      return { tabs: event.tab_ids.flatMap((id) => state.tabs.find((tab) => tab.id === id) ?? []) };
    case "run_listed":
      return { runs: put(state.runs, "id", event.run) };
    case "run_unlisted":
      return { runs: drop(state.runs, "id", event.run_id) };
    case "resynced":
      return state.messages
        ? { ...event.state, messages: reuse(state.messages, event.state.messages) }
        : event.state;
    default:
      throw new RunwireError("unsupported_version", "The gateway is newer than this client. Upgrade the client.");
  }
}

/**
 * Any state that is not terminal is work.
 * @param {RunState} state
 */
function activity({ turns, questions }) {
  if (questions.length) return "waiting_for_user";
  return turns.some((turn) => !TERMINAL.includes(turn.state)) ? "working" : "idle";
}

/** @param {RunState} state */
function liveBelow({ children }) {
  return children.reduce((live, child) => live + Number(child.activity !== "idle") + child.live_below, 0);
}

/**
 * @param {RunSummary} a
 * @param {RunSummary} b
 */
function newestFirst(a, b) {
  return b.updated_at - a.updated_at || (a.id < b.id ? 1 : -1);
}

/**
 * @param {RunState} state
 * @param {string} id
 * @param {(message: Message) => Message} change
 */
function edit({ messages }, id, change) {
  return { messages: messages.map((message) => (message.id === id ? change(message) : message)) };
}

/**
 * @template T
 * @param {readonly T[]} items
 * @param {keyof T} key
 * @param {T} item
 */
function put(items, key, item) {
  const index = items.findIndex((other) => other[key] === item[key]);
  return index < 0 ? [...items, item] : items.with(index, item);
}

/**
 * @template T
 * @param {readonly T[]} items
 * @param {keyof T} key
 * @param {string} id
 */
function drop(items, key, id) {
  return items.filter((item) => item[key] !== id);
}

/**
 * `fresh`, with the messages that we had already in place of their copies, so that none is drawn again.
 * @param {readonly Message[]} old
 * @param {readonly Message[]} fresh
 */
function reuse(old, fresh) {
  return fresh.map(
    (message) => old.find((known) => known.id === message.id && equal(known, message)) ?? message,
  );
}

/**
 * @param {any} a
 * @param {any} b
 * @returns {boolean}
 */
function equal(a, b) {
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return a === b;
  const keys = Object.keys(a);
  const alike = Array.isArray(a) === Array.isArray(b) && keys.length === Object.keys(b).length;
  return alike && keys.every((key) => equal(a[key], b[key]));
}
