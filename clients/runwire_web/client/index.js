export { apply } from "./apply.js";
export { connect } from "./client.js";
export { RunwireError } from "./errors.js";
export { visibleText } from "./fences.js";
export * from "./types.js";
