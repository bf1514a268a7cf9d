/** Every error of runwire. `code` is stable; `message` says what to do and may be reworded. */
export class RunwireError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {{status?: number, state?: string, reason?: string, error?: string, cause?: unknown}} [details]
   */
  constructor(code, message, details = {}) {
    super(message, details);
    this.name = "RunwireError";
    this.code = code;
    /** The HTTP status, where the error is a reply. */
    this.status = details.status ?? null;
    /** For `turn_ended`: how the turn ended. */
    this.state = details.state ?? null;
    /** For `turn_ended`: why, as a stable code. */
    this.reason = details.reason ?? null;
    /** For `turn_ended`: the message of the agent's `TurnFailed`. */
    this.error = details.error ?? null;
  }
}

/** @param {"client" | "view"} what */
export function closed(what) {
  return new RunwireError("closed", `This ${what} is closed.`);
}
