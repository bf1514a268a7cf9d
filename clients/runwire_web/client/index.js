// The entry point of the `runwire` package: its public functions and types.
//
// The modules in this folder hold what a user calls. Below them, each folder imports only those after it:
//   screen/     runs the tools that a page gives to a view
//   sync/       keeps views up to date, and shows a send before the broker has it
//   transport/  talks to the gateway, over HTTP and one WebSocket
//   replicas/   computes the next state from a step, with no I/O
//   protocol/   the types, ids, topics and errors that the gateway and this client agree on

export { connect } from "./client.js";
export { RunwireError } from "./protocol/errors.js";
export * from "./protocol/types.js";
export { apply } from "./replicas/apply.js";
export { visibleText } from "./replicas/code-blocks.js";

/** @typedef {import("./client.js").Client} Client */
/** @typedef {import("./client.js").ConnectOptions} ConnectOptions */
/** @typedef {import("./client.js").RunOptions} RunOptions */
/** @typedef {import("./runs.js").Run} Run */
/** @typedef {import("./runs.js").Sent} Sent */
/** @typedef {import("./screen/screen-call.js").Tool} Tool */
/** @typedef {import("./screen/screen-tools.js").Tools} Tools */
/** @typedef {import("./sync/sending.js").SendOptions} SendOptions */
/** @typedef {import("./sync/session.js").Sending} Sending */
/** @typedef {import("./tabs.js").Tab} Tab */
/** @typedef {import("./tabs.js").Workspace} Workspace */
/**
 * @template S
 * @typedef {import("./views.js").View<S>} View
 */
