// Reads one answer from the gateway as one stream, over as many connections as that takes.

/** @import { UIMessage, UIMessageChunk } from "ai" */
/** @import { ChatRequests } from "./chat-requests.js" */
import { RunwireError } from "../protocol/errors.js";
import { sleep } from "../transport/abortable.js";
import { backoffMs } from "../transport/retries.js";
import { watchCall } from "./held-calls.js";
import { ShownAnswer } from "./shown-answer.js";

export class AnswerReader {
  #requests;
  #request;
  #shown;
  #start;
  #controller = new AbortController();
  /** Aborts when the answer has ended, has failed, or is no longer read. */
  ended = this.#controller.signal;
  /** @type {ReadableStream<UIMessageChunk> | null} */
  #connection = null;

  /**
   * @param {ChatRequests<any>} requests
   * @param {{chatId: string, headers?: Record<string, string> | Headers}} request
   * @param {UIMessage | undefined} shown What the page has of the answer.
   * @param {(signal: AbortSignal) => Promise<ReadableStream<UIMessageChunk> | null>} start Safe to call again.
   */
  constructor(requests, request, shown, start) {
    this.#requests = requests;
    this.#request = request;
    this.#shown = new ShownAnswer(shown?.parts ?? []);
    this.#start = start;
  }

  /** Make the first request, and tell whether there is an answer to read. */
  async open() {
    try {
      this.#connection = await this.#start(this.ended);
      return Boolean(this.#connection);
    } catch (error) {
      if (this.ended.aborted) return false;
      throw error;
    } finally {
      if (!this.#connection) this.leave();
    }
  }

  /** Close the connection and end the stream. The run goes on. */
  leave() {
    this.#controller.abort();
  }

  /**
   * The answer's chunks. Old versions of the AI SDK notice their own abort only as an error of the stream.
   * @param {AbortSignal} [abortSignal]
   * @returns {ReadableStream<UIMessageChunk>}
   */
  stream(abortSignal) {
    const chunks = this.#chunks();
    /** @param {ReadableStreamDefaultController} controller */
    const pull = async (controller) => {
      const { value } = await chunks.next();
      abortSignal?.throwIfAborted();
      if (value) controller.enqueue(value);
      else controller.close();
    };
    return new ReadableStream({ pull, cancel: () => this.leave() }, { highWaterMark: 0 });
  }

  async *#chunks() {
    let deadline = Infinity;
    try {
      for (let failures = 0; ; failures++) {
        const lastWords = yield* this.#readConnection(() => {
          deadline = Infinity;
          failures = 0;
        });
        if (!lastWords) return;
        deadline = Math.min(deadline, Date.now() + this.#requests.reconnectMs);
        if (Date.now() > deadline) throw new RunwireError("unreachable", lastWords);
        await sleep(backoffMs(failures), this.ended);
        this.#connection = await (this.#shown.id
          ? this.#requests.goOn(this.#request, this.#shown, this.ended)
          : this.#start(this.ended));
      }
    } catch (error) {
      if (!this.ended.aborted) throw error;
    } finally {
      this.leave();
    }
  }

  /**
   * Yield the chunks of one connection. If it ends before the answer does, return why.
   * @param {() => void} onProgress
   * @returns {AsyncGenerator<UIMessageChunk, string | undefined>}
   */
  async *#readConnection(onProgress) {
    const reader = this.#connection?.getReader();
    const openedAt = Date.now();
    let hasFailed = false;
    while (reader) {
      const { value: chunk } = await reader.read();
      this.ended.throwIfAborted();
      if (Date.now() - openedAt > 2 * this.#requests.silenceMs) onProgress(); // so it had keep-alives
      if (!chunk) return "The connection to the gateway was lost.";
      // The error of a turn follows its ending. Any other is the gateway's, as when it is closing.
      if (chunk.type === "error" && !hasFailed) return chunk.errorText;
      hasFailed ||= chunk.type === "data-runwire.ending";
      if (chunk.type.endsWith("-delta")) onProgress();
      this.#shown.add(chunk);
      watchCall(this.#requests, this.#request.chatId, chunk);
      yield chunk;
      if (["finish", "abort", "error"].includes(chunk.type)) break;
    }
  }
}
