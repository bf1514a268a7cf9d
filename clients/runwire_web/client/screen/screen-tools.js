// Holds the tools that a page has given to a view, and starts and stops the work on their calls as the state changes.

/** @import { CallState, RunState, ToolSpec } from "../protocol/types.js" */
/** @import { Session } from "../sync/session.js" */
/** @import { Tool } from "./screen-call.js" */
import { badArgumentError } from "../protocol/errors.js";
import { ScreenCall } from "./screen-call.js";

/**
 * A screen's tools, by name.
 * @typedef {Readonly<Record<string, Tool>>} Tools
 */

const NO_PARAMETERS = { type: "object", properties: {} };

/**
 * Whether a schema is a library's object, such as zod's. As JSON, that would show the model the library's insides.
 * @param {object} schema
 */
function isValidator(schema) {
  const isInstance = (schema.constructor?.name ?? "Object") !== "Object";
  return isInstance || "jsonSchema" in schema || Object.values(schema).some((value) => typeof value === "function");
}

/** One view's tools, and the calls that the view has taken up. */
export class ScreenTools {
  #session;
  #isLive;
  /** @type {Map<string, Tool>} */
  #tools = new Map();
  /**
   * The open calls that have been taken up, by id. Each stays until it ends, so that none is taken up twice.
   * @type {Map<string, ScreenCall>}
   */
  #calls = new Map();
  /**
   * The run that the view shows, if it shows one.
   * @type {RunState | undefined}
   */
  #run;

  /**
   * @param {Session} session
   * @param {() => boolean} isLive Whether the view can reach the gateway.
   */
  constructor(session, isLive) {
    this.#session = session;
    this.#isLive = isLive;
  }

  /** @param {Tools} tools */
  set(tools) {
    const entries = Object.entries(tools ?? {});
    if (Array.isArray(tools) || entries.some(([, tool]) => typeof tool?.execute !== "function")) {
      throw badArgumentError("tools", "Give an object with { description, parameters, execute } under each name.");
    }
    for (const [name, tool] of entries) {
      if ("inputSchema" in tool || isValidator(tool.parameters ?? NO_PARAMETERS)) {
        throw badArgumentError("tools", `Give "${name}" a plain JSON Schema as \`parameters\`, as z.toJSONSchema makes.`);
      }
    }
    this.#tools = new Map(entries);
  }

  /** @returns {ToolSpec[]} */
  specs() {
    return Array.from(this.#tools, ([name, { description = "", parameters = NO_PARAMETERS }]) => ({
      name,
      description,
      parameters,
    }));
  }

  /**
   * Stop work on the calls that the view's state no longer has, and take up its new ones.
   * @param {any} state The view's state, which need not be a run's. It is undefined once the view has ended.
   */
  update(state) {
    const formerRunId = this.#run?.id;
    const run = state?.calls ? /** @type {RunState} */ (state) : undefined;
    this.#run = run;
    for (const [id, call] of this.#calls) {
      const isSameRun = run?.id === formerRunId;
      if (isSameRun && run?.calls.some((open) => open.id === id)) continue;
      this.#calls.delete(id);
      if (isSameRun) call.end();
      else call.abandon();
    }
    // React's StrictMode opens a view and closes it at once. That view must not claim what it would then abandon.
    if (this.#tools.size && run?.calls.length) queueMicrotask(() => this.#takeUpNewCalls());
  }

  #takeUpNewCalls() {
    const run = this.#run;
    if (!run) return;
    for (const call of run.calls) {
      const tool = call.client && this.#tools.get(call.name);
      if (tool && !this.#calls.has(call.id)) this.#takeUp(run.id, call, tool);
    }
  }

  /**
   * @param {string} runId
   * @param {CallState} call
   * @param {Tool} tool
   */
  #takeUp(runId, call, tool) {
    const screenCall = new ScreenCall(this.#session, runId, call, this.#isLive);
    this.#calls.set(call.id, screenCall);
    screenCall.run((input, context) => (this.#tools.get(call.name) ?? tool).execute(input, context));
  }
}
