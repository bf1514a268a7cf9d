// Turns the `stop()` of `useChat` into a stop of the run.
//
// A transport learns of `stop()` only by an abort, and two other things abort too: a second `resumeStream()`, and
// React, when the chat's component goes or gets another id. An answer must outlive both. The first is known by
// the resume that follows at once. The second is known by when it happens: React cleans up either right after it
// has changed the DOM, or in a task of its scheduler, which is an empty message on a `MessagePort`.

/** @import { AnswerReader } from "./answer-reader.js" */
/** @import { ChatRequests } from "./chat-requests.js" */

/**
 * The stops that are under way, by their URLs. A page may make a new transport at each render.
 * @type {Map<string, Promise<unknown>>}
 */
const stops = new Map();
/**
 * The URLs of the stops of the chats that were resumed a moment ago.
 * @type {Set<string>}
 */
const justResumed = new Set();

/**
 * When `signal` aborts, end `reader`, and stop the run if that was the page's `stop()`.
 * @param {ChatRequests<any>} requests
 * @param {string} chatId
 * @param {AnswerReader} reader
 * @param {Promise<unknown>} opened A stop that overtook the send would stop nothing.
 * @param {AbortSignal} [signal]
 */
export function stopOnAbort(requests, chatId, reader, opened, signal) {
  const url = requests.runUrl(chatId, "stop");
  const changes = globalThis.MutationObserver && new MutationObserver(() => {});
  changes?.observe(document, { childList: true, characterData: true, subtree: true });
  const onAbort = () => {
    const hasChanged = Boolean(changes?.takeRecords().length);
    // A microtask later, `event` is again the one in which the abort happened, and a resume would have begun.
    const isMeant = Promise.resolve().then(
      () => !hasChanged && !isInReactsTask() && !justResumed.has(url),
    );
    const stop = Promise.all([isMeant, opened.finally(() => reader.leave())])
      .then(([meant, wasOpened]) => meant && wasOpened && requests.toRun(chatId, "stop"))
      .catch((error) => console.error("runwire: the run was not stopped.", error))
      .finally(() => stops.get(url) === stop && stops.delete(url));
    stops.set(url, stop);
  };
  // Listeners run in order, and an earlier one may end the reader, so this one is removed a moment later.
  signal?.addEventListener("abort", onAbort);
  reader.ended.addEventListener("abort", () =>
    queueMicrotask(() => {
      changes?.disconnect();
      signal?.removeEventListener("abort", onAbort);
    }),
  );
}

function isInReactsTask() {
  const { event } = globalThis;
  return event && event instanceof MessageEvent && event.target instanceof MessagePort && event.data === null;
}

/**
 * @param {ChatRequests<any>} requests
 * @param {string} chatId
 */
export function noteResume(requests, chatId) {
  const url = requests.runUrl(chatId, "stop");
  justResumed.add(url);
  queueMicrotask(() => justResumed.delete(url));
}

/**
 * Wait for a chat's stop, which would otherwise end the answer to the next message.
 * @param {ChatRequests<any>} requests
 * @param {string} chatId
 */
export async function stopsEnded(requests, chatId) {
  await stops.get(requests.runUrl(chatId, "stop"));
}
