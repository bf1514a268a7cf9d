// The package's one error class, and the errors that several modules make.

/** Any error of runwire. `code` is stable; `message` says what to do and may be reworded. */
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
    /** The status of the HTTP reply that carried the error, or null if there was no reply. */
    this.status = details.status ?? null;
    /** For `turn_ended`: the state in which the turn ended. */
    this.state = details.state ?? null;
    /** For `turn_ended`: why the turn ended, as a stable code. */
    this.reason = details.reason ?? null;
    /** For `turn_ended`: the message of the agent's `TurnFailed`. */
    this.error = details.error ?? null;
  }
}

/**
 * The error for using a client or a view after its `close()`.
 * @param {"client" | "view"} what
 */
export function closedError(what) {
  return new RunwireError("closed", `This ${what} is closed.`);
}

/**
 * The error for an argument that this client refuses without asking the gateway.
 * @param {string} name The argument's name.
 * @param {string} advice A sentence that says what to give instead.
 */
export function badArgumentError(name, advice) {
  return new RunwireError("invalid", `Bad \`${name}\`. ${advice}`);
}
