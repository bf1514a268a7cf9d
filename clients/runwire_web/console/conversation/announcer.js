// Tells a screen reader what happens in a run, without reading out every delta.

/** @import { RunState } from "../../client/index.js" */
import { visibleText } from "../../client/index.js";
import { excerpt } from "../base/formatting.js";
import { html, useRef } from "../base/preact.js";
import { lastOwnMessage } from "../transcript/transcript.js";

const ANNOUNCED_CHARS = 500;

/**
 * The text to read out for a run's state.
 * @param {RunState} state
 * @param {boolean} sawWork Whether this page has seen the run at work. An answer from before that is no news.
 */
function announcement({ activity, questions, messages, turns }, sawWork) {
  if (activity !== "idle") return questions.length ? `Waiting for you: ${questions.at(-1)?.prompt}` : "Working";
  const last = lastOwnMessage(messages);
  const isNewAnswer = last?.role === "assistant" && turns.some(({ id }) => id === last.turn_id);
  if (!sawWork || !isNewAnswer) return "";
  return `${last.agent}: ${excerpt(visibleText(last), ANNOUNCED_CHARS)}`;
}

/**
 * An invisible live region. It says that work has begun, what the run asks, and the answer once that is whole.
 * @param {{state: RunState}} props
 */
export function Announcer({ state }) {
  const sawWork = useRef(false);
  if (state.activity !== "idle") sawWork.current = true;
  return html`<p class="unseen" role="status">${announcement(state, sawWork.current)}</p>`;
}
