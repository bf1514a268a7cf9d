// The scrolling list of messages, with older ones paged in.
/** @import { Message, Run, RunState } from "../client/index.js" */
import { useSession } from "./hooks.js";
import { Answer, Note, UserMessage } from "./messages.js";
import { ToolCall } from "./parts.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./preact.js";
import { IconButton, Item } from "./widgets.js";

const PAGE = 50;
const NEAR_END_PX = 48;

/**
 * The view's recent messages, after the older ones that the reader has asked for.
 * @param {Run} run
 * @param {readonly Message[]} recent
 */
function useHistory(run, recent) {
  const paged = useRef(/** @type {readonly Message[]} */ ([]));
  const [, redraw] = useState({});
  const [more, setMore] = useState(false);
  // What slides out of the view's window stays, so there is no hole. If the two no longer meet, start again.
  const seam = paged.current.findIndex(({ id }) => id === recent[0]?.id);
  const older = paged.current.slice(0, Math.max(0, seam));
  const lacksEnd = older.some(({ status }) => status === "streaming");
  const messages = lacksEnd ? recent : [...older, ...recent];
  paged.current = messages.length > recent.length ? messages : [];

  const before = messages[0]?.id;
  const shown = useRef(messages);
  shown.current = messages;
  useEffect(() => {
    if (!before) return;
    run.history({ before, limit: 1 }).then(
      (page) => before === shown.current[0]?.id && setMore(page.length > 0),
      () => setMore(true), // unknown, so let the reader ask
    );
  }, [before]);

  const load = async () => {
    const page = await run.history({ before, limit: PAGE });
    if (before !== shown.current[0]?.id) return;
    paged.current = [...page, ...shown.current];
    setMore(page.length > 0);
    redraw({});
  };
  return { messages, load: more && before ? load : null };
}

/** The last message, leaving out those that went to a child. @param {readonly Message[]} messages */
export const lastOwn = (messages) => messages.findLast((message) => !message.to_run_id);

/**
 * One item for each message and each tool call. A result is drawn with its call.
 * @param {Run} run @param {RunState} state @param {readonly Message[]} messages
 */
function itemsOf(run, state, messages) {
  /** @param {Message} message */
  const answered = (message) => message.parts.find((part) => part.type === "tool_result")?.call_id;
  const answers = new Map(messages.filter(({ role }) => role === "tool").map((one) => [answered(one), one]));
  const entries = new Map(state.pending.map((entry) => [entry.call_id, entry]));
  const progress = new Map(state.calls.map((call) => [call.id, call.progress]));
  const asked = new Set(state.questions.map(({ call }) => call?.id));
  const final = state.activity === "idle" ? lastOwn(messages) : null;
  const items = [];
  let speaker = null;
  for (const message of messages) {
    const shared = { key: message.id, run, message };
    if (message.role === "tool") {
      if (answers.has(answered(message))) items.push({ as: ToolCall, key: message.id, run, answer: message });
      continue;
    }
    const last = message === final;
    if (message.role === "assistant") items.push({ as: Answer, ...shared, last, continues: speaker === message.agent });
    else if (message.role === "user") items.push({ as: UserMessage, ...shared, severalAgents: state.agents.length > 1 });
    else items.push({ as: Note, ...shared });
    speaker = message.role === "assistant" ? message.agent : null;
    for (const call of message.parts) {
      if (call.type !== "tool_call" || !call.id) continue;
      const { id } = call;
      const news = { answer: answers.get(id), entry: entries.get(id), progress: progress.get(id) };
      items.push({ as: ToolCall, ...shared, key: `call ${id}`, call, ...news, asking: asked.has(id) });
      answers.delete(id);
    }
  }
  return items;
}

/** @param {{run: Run, state: RunState}} props */
export function Messages({ run, state }) {
  const { attempt } = useSession();
  const { messages, load } = useHistory(run, state.messages);
  /** @param {{currentTarget: Element}} event */
  const earlier = async ({ currentTarget }) => {
    const first = currentTarget.nextElementSibling;
    const top = first?.getBoundingClientRect().top ?? 0;
    if (!load || !(await attempt(load()))) return;
    requestAnimationFrame(() => first?.closest(".scroller")?.scrollBy(0, first.getBoundingClientRect().top - top));
  };
  return html`
    ${load && html`<button key="earlier" class="earlier" onClick=${earlier}>Show earlier messages</button>`}
    ${itemsOf(run, state, messages).map((item) => html`<${Item} ...${item} />`)}
  `;
}

/**
 * Follows the end of its content, until the reader scrolls up. A new `sends` brings it back.
 * @param {{sends: number, children: unknown}} props
 */
export function Scroller({ sends, children }) {
  const box = useRef(/** @type {HTMLElement} */ ({}));
  const place = useRef({ top: 0, following: true });
  const [away, setAway] = useState(false);
  const toEnd = () => {
    box.current.scrollTop = box.current.scrollHeight;
    place.current = { top: box.current.scrollTop, following: true };
    setAway(false);
  };
  const onScroll = () => {
    const { scrollTop: top, scrollHeight, clientHeight } = box.current;
    const nearEnd = scrollHeight - top - clientHeight < NEAR_END_PX;
    place.current = { top, following: nearEnd || (place.current.following && top >= place.current.top) };
    setAway(!place.current.following);
  };
  /** What the reader unfolds must not be scrolled away from them. @param {{target: Element}} event */
  const onClick = ({ target }) => {
    if (!target.closest("details:not([open]) > summary")) return;
    place.current.following = false;
    requestAnimationFrame(onScroll);
  };
  useLayoutEffect(toEnd, [sends]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => place.current.following && toEnd());
    for (const element of [box.current, ...box.current.children]) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  // A live region would read out every delta. The conversation announces whole answers instead.
  return html`<div class="stage">
    <div class="scroller" ref=${box} onScroll=${onScroll}
      role="log" aria-live="off" aria-label="Transcript" tabindex="0">
      <div class="column" onClickCapture=${onClick}>${children}</div>
    </div>
    ${away && html`<${IconButton} icon="down" kind="to-end" label="Go to the latest" onClick=${toEnd} />`}
  </div>`;
}
