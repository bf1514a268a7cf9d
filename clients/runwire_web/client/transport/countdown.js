// The timer that ends a request, which can be paused while the request waits for something that is known to be slow.

/** A timer that starts at once, and does not count the time that is spent in `pausedFor`. */
export class Countdown {
  #leftMs;
  #onZero;
  #startedAtMs = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {number} ms
   * @param {() => void} onZero
   */
  constructor(ms, onZero) {
    this.#leftMs = ms;
    this.#onZero = onZero;
    this.#start();
  }

  /**
   * Wait for a promise with the timer stopped.
   * @template T
   * @param {Promise<T>} promise
   */
  async pausedFor(promise) {
    this.stop();
    try {
      return await promise;
    } finally {
      this.#start();
    }
  }

  stop() {
    clearTimeout(this.#timer);
    this.#leftMs -= performance.now() - this.#startedAtMs;
  }

  #start() {
    this.#startedAtMs = performance.now();
    this.#timer = setTimeout(this.#onZero, Math.max(0, this.#leftMs));
  }
}
