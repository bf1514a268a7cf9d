// The entry point `runwire/ai-sdk`: a transport for `useChat`, on versions 5, 6 and 7 of the AI SDK.

/** @import { ChatTransport, UIMessage, UIMessageChunk } from "ai" */
/** @import { TransportOptions } from "./ai-sdk/chat-requests.js" */
import { AnswerReader } from "./ai-sdk/answer-reader.js";
import { ChatRequests } from "./ai-sdk/chat-requests.js";
import { releaseFinishedCalls } from "./ai-sdk/held-calls.js";
import { noteResume, stopOnAbort, stopsEnded } from "./ai-sdk/stopping.js";
import { newId } from "./protocol/ids.js";
import { unlessAborted } from "./transport/abortable.js";

export { withoutRetracted } from "./ai-sdk/retracted.js";

const UNFINISHED_STATE = /^(streaming$|input-|approval-)/;

/**
 * Takes the place of `DefaultChatTransport`. With it `stop()` stops the run, an answer goes on after a lost
 * connection, and a page that is unloaded gives up the tool calls that it was running.
 * @template {UIMessage} [M=UIMessage]
 * @implements {ChatTransport<M>}
 */
export class RunwireTransport {
  resumeStreamIsReplay = true;
  #requests;
  /**
   * The answer that is being read of each chat.
   * @type {Map<string, AnswerReader>}
   */
  #readers = new Map();
  /**
   * For each chat that was loaded without the answer to its last message, that message's id.
   * @type {Map<string, string>}
   */
  #unanswered = new Map();

  /** @param {TransportOptions<M>} options */
  constructor(options) {
    this.#requests = new ChatRequests(options);
  }

  /**
   * Fetch a chat's messages for `useChat`: all, or the last `limit` before the one with the id `before`.
   * @param {string} chatId
   * @param {{before?: string, limit?: number}} [page]
   * @returns {Promise<M[]>}
   */
  async loadMessages(chatId, page = {}) {
    const messages = await this.#requests.messages(chatId, page);
    const last = messages.at(-1);
    if (!page.before) this.#unanswered.delete(chatId);
    if (!page.before && last?.role === "user") this.#unanswered.set(chatId, last.id);
    return messages;
  }

  /**
   * Stop the chat's run. Unlike the `stop` of `useChat`, this also works while the page reads no stream.
   * @param {string} chatId
   */
  async stop(chatId) {
    await this.#requests.toRun(chatId, "stop");
  }

  /**
   * Answer the question of a `data-runwire.question` part. The answer's stream then goes on.
   * @param {string} chatId
   * @param {string} questionId
   * @param {unknown} value For an approval, true or false.
   */
  async answer(chatId, questionId, value) {
    await this.#requests.toRun(chatId, `questions/${encodeURIComponent(questionId)}`, { value });
  }

  /**
   * `useChat` calls this to send.
   * @param {Parameters<ChatTransport<M>["sendMessages"]>[0]} request
   */
  async sendMessages({ abortSignal, ...request }) {
    const { chatId, messages } = request;
    const last = messages.at(-1);
    const answer = last?.role === "assistant" ? last : undefined;
    const wasReading = this.#readers.has(chatId);
    const key = newId();
    const reader = this.#newReader(request, answer, (signal) => this.#requests.send(request, key, signal));
    const opened = stopsEnded(this.#requests, chatId).then(() => {
      if (!abortSignal?.aborted) return reader.open();
      reader.leave();
    });
    stopOnAbort(this.#requests, chatId, reader, opened, abortSignal);
    await (abortSignal ? unlessAborted(opened, abortSignal) : opened);
    if (answer) releaseFinishedCalls(answer.parts);
    else await this.#correctReplacedAnswer(chatId, messages, wasReading);
    return reader.stream(abortSignal);
  }

  /**
   * `useChat` calls this to resume.
   * @param {Parameters<ChatTransport<M>["reconnectToStream"]>[0]} request
   */
  async reconnectToStream({ abortSignal, ...request }) {
    const { chatId } = request;
    noteResume(this.#requests, chatId);
    const unanswered = this.#unanswered.get(chatId);
    const reader = this.#newReader(request, undefined, (signal) => this.#requests.resume(request, unanswered, signal));
    abortSignal?.addEventListener("abort", () => reader.leave());
    const opened = reader.open();
    if (!(await opened)) return null;
    this.#unanswered.delete(chatId);
    stopOnAbort(this.#requests, chatId, reader, opened, abortSignal);
    return reader.stream(abortSignal);
  }

  /**
   * Make the chat's only reader. Two streams would take turns at being the page's last message.
   * @param {{chatId: string, headers?: Record<string, string> | Headers}} request
   * @param {M | undefined} shown The answer that the stream goes on with.
   * @param {(signal: AbortSignal) => Promise<ReadableStream<UIMessageChunk> | null>} start
   */
  #newReader(request, shown, start) {
    const { chatId } = request;
    const reader = new AnswerReader(this.#requests, request, shown, start);
    this.#readers.get(chatId)?.leave();
    this.#readers.set(chatId, reader);
    reader.ended.addEventListener("abort", () => this.#readers.get(chatId) === reader && this.#readers.delete(chatId));
    return reader;
  }

  /**
   * If a new message has cut off the answer before it, put what the run has kept in that answer's place.
   * `messages` is the page's own list, and the page draws it again when the new answer starts.
   * @param {string} chatId
   * @param {M[]} messages
   * @param {boolean} wasReading
   */
  async #correctReplacedAnswer(chatId, messages, wasReading) {
    const place = messages.length - 2;
    const answer = messages[place];
    const isUnfinished = answer?.parts.some((part) => "state" in part && UNFINISHED_STATE.test(part.state ?? ""));
    if (answer?.role !== "assistant" || !answer.id.endsWith("~answer") || !(wasReading || isUnfinished)) return;
    const before = messages[place + 1].id;
    const [kept] = await this.#requests.messages(chatId, { before, limit: 1 }).catch(() => [answer]);
    messages[place] = kept?.id === answer.id ? kept : { ...answer, parts: [] };
  }
}
