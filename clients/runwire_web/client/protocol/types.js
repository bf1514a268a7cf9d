// The types of the gateway's JSON: states, the events that change them, and replies.
// They mirror `state.py` and `events.py` of `runwire_protocol`. A value never changes once you have it.

/**
 * What a send does while the run is busy.
 * @typedef {"supersede" | "interrupt" | "queue" | "steer" | "reject"} Mode
 */

/**
 * What a run is doing, for display.
 * @typedef {"idle" | "working" | "waiting_for_user"} Activity
 */

/**
 * The number of a step in one topic. Numbers compare only within one `epoch`.
 * @typedef {Readonly<{epoch: string, seq: number}>} Position
 */

/**
 * A count of the tokens that models read and wrote.
 * @typedef {Readonly<{input_tokens: number, output_tokens: number}>} Usage
 */

/**
 * How an exchange ended.
 * @typedef {Readonly<{
 *   state: "completed" | "failed" | "stopped" | "superseded", reason: string | null, error: string | null,
 * }>} Ending
 */

/**
 * A part of a message. Skip the types that you don't know: later versions add more.
 * @typedef {Readonly<{provider_data: any, dropped_chars: number} & (
 *   | {type: "text", text: string}
 *   | {type: "reasoning", text: string}
 *   | {type: "file", media_type: string, data: string | null, url: string | null, name: string | null}
 *   | {type: "source", url: string, title: string | null}
 *   | {type: "data", name: string, value: any, id: string | null}
 *   | {type: "tool_call", name: string, arguments: any, provider_id: string | null, id: string | null}
 *   | {type: "tool_result", name: string, provider_id: string | null, output: any, is_error: boolean,
 *      call_id: string | null, edited: boolean, denied: boolean}
 * )>} Part
 */

/**
 * A named JSON value. One with an `id` can be replaced in place.
 * @typedef {Extract<Part, {type: "data"}>} DataPart
 */

/**
 * A run's labels: up to 32 short strings by key.
 * @typedef {Readonly<Record<string, string>>} Labels
 */

/**
 * A message's annotations: a small JSON object that every viewer sees, such as a vote.
 * @typedef {Readonly<Record<string, any>>} Annotations
 */

/**
 * A question of the run `run_id` that is no longer open: `answered` with `value` by `author`, or else withdrawn.
 * @typedef {Readonly<{
 *   id: string, run_id: string, prompt: string, call_id: string | null, answered: boolean, value: any,
 *   note: string | null, author: string | null,
 * }>} ClosedQuestion
 */

/**
 * An entry of the transcript. `text` is its prose without its reasoning, or a tool's output.
 * A `tool` message has one `tool_result`, and then a `file` for each file that the tool gave.
 *
 * A copy in a view may lack `dropped_chars` characters: the start of long prose, and the ends of large values.
 * `open_fence` is then the opening line of the code block in which `text` starts, if there is one, and
 * `cut_line` is the dropped start of the line in which `text` starts.
 *
 * `ending` is how the exchange that answered this message ended, and `questions` were closed between it and the next.
 * It is number `version` of the `version_count` messages that have stood at its place.
 * @typedef {Readonly<{
 *   id: string,
 *   role: "user" | "assistant" | "tool" | "context",
 *   status: "streaming" | "complete" | "partial",
 *   parts: readonly Part[],
 *   text: string,
 *   agent: string | null,
 *   author: string | null,
 *   turn_id: string | null,
 *   to: string | null,
 *   to_run_id: string | null,
 *   dropped_chars: number,
 *   open_fence: string | null,
 *   cut_line: string,
 *   created_at: number | null,
 *   annotations: Annotations,
 *   ending: Ending | null,
 *   questions: readonly ClosedQuestion[],
 *   version: number,
 *   version_count: number,
 * }>} Message
 */

/**
 * A message for `Run.append`. `content` is text, or parts, of which only the fields without a default are needed.
 * A `tool` message has one `tool_result`, with the `provider_id` of its call, and then a `file` for each file that the
 * tool gave. `agent` defaults to the run's first.
 * @typedef {Readonly<{
 *   role: Message["role"],
 *   content: string | readonly (Pick<Part, "type"> & Partial<Part>)[],
 *   agent?: string | null,
 *   author?: string | null,
 *   created_at?: number | null,
 *   id?: string | null,
 * }>} NewMessage
 */

/**
 * One agent answering once. `started_at` is in Unix seconds by the broker's clock: see `Client.now()`.
 * @typedef {Readonly<{
 *   id: string,
 *   agent: string,
 *   state: "spawning" | "running" | "waiting" | "completed" | "failed" | "stopped" | "superseded",
 *   generation: number,
 *   started_at: number,
 *   attempt: number,
 *   reason: string | null,
 *   error: string | null,
 *   usage: Usage,
 *   model: string | null,
 *   awaits_resource: boolean,
 * }>} TurnState
 */

/**
 * A pending entry: something accepted that is not in the transcript yet. Its message will have the same `id`.
 * @typedef {Readonly<{
 *   id: string,
 *   kind: "user" | "tool_result" | "subagent" | "context",
 *   text: string,
 *   source: string | null,
 *   call_id: string | null,
 *   round_id: string | null,
 *   is_error: boolean,
 *   dropped_chars: number,
 * }>} Pending
 */

/**
 * A tool call that has no result yet. With `client`, a screen must run it, and it is `claimed` once one has taken it.
 * Only such a call has `arguments`. They are null if they are too large for a view: `Run.message(id)` has them.
 * @typedef {Readonly<{
 *   id: string, name: string, progress: string | null, client: boolean, arguments: any, claimed: boolean,
 * }>} CallState
 */

/**
 * What a model is told of a tool. `parameters` is the JSON Schema of its arguments.
 * @typedef {Readonly<{name: string, description: string, parameters: object}>} ToolSpec
 */

/**
 * A tool call that a model is still writing. `text` is the start of its arguments, as JSON text.
 * @typedef {Readonly<{
 *   id: string, turn_id: string, provider_id: string, name: string, text: string, dropped_chars: number,
 * }>} CallDraft
 */

/**
 * Something that the run `run_id` needs a person to answer. A question with a `call` is an approval.
 * @typedef {Readonly<{
 *   id: string,
 *   run_id: string,
 *   prompt: string,
 *   choices: readonly any[] | null,
 *   call: Extract<Part, {type: "tool_call"}> | null,
 *   data: any,
 *   rememberable: boolean,
 *   editable: boolean,
 * }>} Question
 */

/**
 * A sub-agent, as its parent sees it.
 * @typedef {Readonly<{
 *   run_id: string, name: string, agent: string, activity: Activity, started_at: number, live_below: number,
 *   held: boolean, ending: Ending | null,
 * }>} ChildState
 */

/**
 * A run at one position. `live_below` counts the runs below it that are not idle.
 * @typedef {Readonly<{
 *   id: string,
 *   position: Position,
 *   activity: Activity,
 *   live_below: number,
 *   buffer_chars: number,
 *   title: string | null,
 *   metadata: any,
 *   labels: Labels,
 *   generation: number,
 *   agents: readonly string[],
 *   muted: readonly string[],
 *   turns: readonly TurnState[],
 *   messages: readonly Message[],
 *   pending: readonly Pending[],
 *   held: boolean,
 *   call_drafts: readonly CallDraft[],
 *   calls: readonly CallState[],
 *   questions: readonly Question[],
 *   children: readonly ChildState[],
 *   allowed_tools: readonly string[],
 *   usage: Usage,
 * }>} RunState
 */

/**
 * A run's row in a list or in the status feed: enough to draw its spinner and age.
 * @typedef {Readonly<{
 *   id: string,
 *   activity: Activity,
 *   updated_at: number,
 *   title: string | null,
 *   started_at: number | null,
 *   pending_count: number,
 *   parent: string | null,
 *   live_below: number,
 *   ending: Ending | null,
 *   labels: Labels,
 *   created_at: number | null,
 *   cursor: string,
 * }>} RunSummary
 */

/**
 * A message, or with no `message_id` a title, that has all the words of a search. `snippet` is plain text.
 * @typedef {Readonly<{
 *   run_id: string, message_id: string | null, title: string | null, snippet: string, cursor: string,
 * }>} Hit
 */

/**
 * A space's status feed: every run with work in or below it, and the latest 200 others, newest first.
 * @typedef {Readonly<{position: Position, runs: readonly RunSummary[]}>} FeedState
 */

/**
 * A tab. `unread` is true when its run has answered since `Tab.markRead()`.
 * @typedef {Readonly<{id: string, run_id: string | null, unread: boolean}>} TabState
 */

/**
 * A workspace's tabs, in order.
 * @typedef {Readonly<{position: Position, tabs: readonly TabState[]}>} WorkspaceState
 */

/**
 * The reply of `Tab.resolve()`. It has a run's `state` where `outcome` is `bound` or `repaired`.
 * @typedef {Readonly<{
 *   outcome: "bound" | "repaired" | "unbound" | "gone", state: RunState | null,
 * }>} Resolution
 */

/**
 * A row of `Run.why()`: something unfinished, and what it waits for, in words for a person.
 * `holder` is the worker that has it, and `deadline` is in Unix seconds.
 * @typedef {Readonly<{
 *   run_id: string,
 *   kind: "turn" | "round" | "call" | "question" | "pending",
 *   id: string,
 *   waits_for: string,
 *   holder: string | null,
 *   deadline: number | null,
 *   name: string | null,
 *   part_of: string | null,
 * }>} Wait
 */

/**
 * A change to a run, a workspace or the status feed. `resynced` is a snapshot, which replaces the whole state.
 * @typedef {Readonly<
 *   | {type: "resynced", state: any}
 *   | {type: "run_configured"} & Pick<RunState, "title" | "metadata" | "labels" | "agents" | "muted" | "buffer_chars">
 *   | {type: "exchange_started", generation: number}
 *   | {type: "run_stopped", generation: number}
 *   | {type: "queue_held", held: boolean}
 *   | {type: "tools_allowed", allowed_tools: readonly string[]}
 *   | {type: "usage_changed", usage: Usage}
 *   | {type: "run_deleted"}
 *   | {type: "turn_changed", turn: TurnState}
 *   | {type: "message_added", message: Message}
 *   | {type: "text_appended", message_id: string, text: string, kind: "text" | "reasoning"}
 *   | {type: "parts_added", message_id: string, parts: readonly Part[]}
 *   | {type: "data_replaced", message_id: string, part: DataPart}
 *   | {type: "message_ended", message_id: string, status: Message["status"]}
 *   | {type: "message_removed", message_id: string}
 *   | {type: "message_annotated", message_id: string, annotations: Annotations}
 *   | {type: "message_answered", message_id: string, ending: Ending | null}
 *   | {type: "questions_kept", message_id: string, questions: readonly ClosedQuestion[]}
 *   | {type: "versions_counted", message_id: string, version: number, version_count: number}
 *   | {type: "messages_paged", message_ids: readonly string[]}
 *   | {type: "transcript_cut", message_id: string, messages: readonly Message[]}
 *   | {type: "pending_added", entry: Pending}
 *   | {type: "pending_edited", entry: Pending}
 *   | {type: "pending_removed", entry: Pending, promoted: boolean}
 *   | {type: "call_drafted", draft: CallDraft}
 *   | {type: "arguments_appended", draft_id: string, text: string, dropped_chars: number}
 *   | {type: "draft_ended", draft_id: string}
 *   | {type: "call_changed", call: CallState}
 *   | {type: "call_ended", call_id: string}
 *   | {type: "question_opened", question: Question}
 *   | {type: "question_closed", question_id: string, answered: boolean, value: any, note: string | null,
 *      author: string | null}
 *   | {type: "child_changed", child: ChildState}
 *   | {type: "child_removed", run_id: string}
 *   | {type: "tab_changed", tab: TabState}
 *   | {type: "tab_closed", tab_id: string}
 *   | {type: "tabs_ordered", tab_ids: readonly string[]}
 *   | {type: "run_listed", run: RunSummary}
 *   | {type: "run_unlisted", run_id: string}
 * >} Event
 */

/**
 * All the events that one command caused, and the position that they lead to.
 * @typedef {Position & Readonly<{events: readonly Event[]}>} Step
 */

export {};
