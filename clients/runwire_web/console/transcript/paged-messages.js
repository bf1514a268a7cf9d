// Keeps the older messages that the reader has asked for, in front of the view's recent ones.
//
// The view keeps only its own messages right. But an older one can be changed, deleted or cut off too, so this
// module follows the view's events. Where those cannot tell what the older messages are now, it gives them up,
// and the reader can ask for them again.

/** @import { Event, Message, Run, RunState, View } from "../../client/index.js" */
import { apply } from "../../client/index.js";
import { useRedraw } from "../base/hooks.js";
import { useEffect, useLayoutEffect, useMemo, useState } from "../base/preact.js";

/** How many earlier messages one click loads. */
const PAGE_SIZE = 50;

/**
 * What an event makes of a list of messages, if it can change finished ones. It is null for any other event.
 * @param {readonly Message[]} messages
 * @param {Event} event
 * @param {RunState} state
 */
function afterEvent(messages, event, state) {
  const applied = () => apply({ ...state, messages }, { ...state.position, events: [event] }).messages;
  switch (event.type) {
    case "resynced":
      return [];
    case "transcript_cut":
      return before(messages, event.message_id);
    case "message_removed":
      // A result takes its call with it, out of an earlier message.
      return messages.some(({ id, role }) => id === event.message_id && role === "tool") ? [] : applied();
    case "data_replaced":
    case "message_annotated":
    case "message_answered":
    case "questions_kept":
    case "versions_counted":
      return applied();
    default:
      return null;
  }
}

/**
 * The messages before the one with this id, or none if the list does not have it.
 * @param {readonly Message[]} messages
 * @param {string | undefined} id
 */
function before(messages, id) {
  const index = messages.findIndex((message) => message.id === id);
  return messages.slice(0, Math.max(0, index));
}

/** An unbroken end of a run's transcript: the view's recent messages, after any older ones that were loaded. */
class PagedMessages {
  /** @type {readonly Message[]} */
  #older = [];
  /** Counts the events that may have changed a finished message. */
  #changeCount = 0;
  #run;
  #recent;

  /**
   * @param {Run} run
   * @param {RunState} state
   */
  constructor(run, state) {
    this.#run = run;
    this.#recent = state.messages;
  }

  get messages() {
    return [...this.#older, ...this.#recent];
  }

  /**
   * Follow one step of the view. Once the reader has paged back, messages that leave the view are kept too.
   * All older ones are given up if they do not reach the recent ones, or if one left the view before it had ended.
   * @param {readonly Event[]} events
   * @param {RunState} state The state after the step.
   */
  follow(events, state) {
    /** @type {readonly Message[]} */
    let kept = this.#older.length ? this.messages : [];
    for (const event of events) {
      const changed = afterEvent(kept, event, state);
      if (changed) this.#changeCount++;
      kept = changed ?? kept;
    }
    const older = before(kept, state.messages[0]?.id);
    this.#older = older.some(({ status }) => status === "streaming") ? [] : older;
    this.#recent = state.messages;
  }

  /** Load a page of older messages, and give whether there were any. A page that may be stale is read again. */
  async loadEarlier() {
    for (;;) {
      const [firstId, changeCount] = [this.messages[0]?.id, this.#changeCount];
      const page = await this.#run.history({ before: firstId, limit: PAGE_SIZE });
      if (firstId !== this.messages[0]?.id || changeCount !== this.#changeCount) continue;
      this.#older = [...page, ...this.#older];
      return page.length > 0;
    }
  }
}

/**
 * Return the messages to draw: the older ones that the reader has asked for, and then the view's recent ones.
 * `loadEarlier` adds a page of older messages, and is null when there are none.
 * @param {Run} run
 * @param {View<RunState | null>} view
 * @param {RunState} state
 */
export function usePagedMessages(run, view, state) {
  const redraw = useRedraw();
  const [hasEarlier, setHasEarlier] = useState(false);
  const paged = useMemo(() => new PagedMessages(run, state), [run, view]);
  useLayoutEffect(
    () => view.subscribe((events) => view.state?.id === run.id && paged.follow(events, view.state)),
    [paged],
  );

  const { messages } = paged;
  const firstId = messages[0]?.id;
  useEffect(() => {
    if (!firstId) return;
    run.history({ before: firstId, limit: 1 }).then(
      (page) => firstId === paged.messages[0]?.id && setHasEarlier(page.length > 0),
      () => setHasEarlier(true), // there may be some, so let the reader ask
    );
  }, [firstId]);

  const loadEarlier = async () => {
    setHasEarlier(await paged.loadEarlier());
    redraw();
  };
  return { messages, loadEarlier: hasEarlier && firstId ? loadEarlier : null };
}
