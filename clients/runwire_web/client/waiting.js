const FIRST_MS = 100;
const LONGEST_MS = 4000;

/**
 * How long to wait after so many failures. It is random, so that clients do not all come back at once.
 * @param {number} failures
 */
export function backoffMs(failures) {
  return Math.min(FIRST_MS * 2 ** failures, LONGEST_MS) * (0.5 + Math.random() / 2);
}

/**
 * Settle as `promise` does, or reject when `signal` aborts.
 * @template T
 * @param {T | Promise<T>} promise
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export function unlessAborted(promise, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    Promise.resolve(promise)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

/**
 * @param {number} ms
 * @param {AbortSignal} signal
 */
export function pause(ms, signal) {
  /** @type {ReturnType<typeof setTimeout>} */
  let timer;
  const elapsed = new Promise((resolve) => (timer = setTimeout(resolve, ms)));
  return unlessAborted(elapsed, signal).finally(() => clearTimeout(timer));
}
