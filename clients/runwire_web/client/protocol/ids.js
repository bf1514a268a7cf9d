// Makes and checks the ids of runs, messages, tabs and workspaces.

import { badArgumentError } from "./errors.js";

/** An id that is not only dots. A child run's id is its root's, followed by `~` and more. */
const ID = /^(?!\.+(?:~|$))[\w.:-]{1,128}(?:~[A-Za-z0-9~]{1,256})?$/;

/** Make a random id of 16 hex digits. It avoids `crypto.randomUUID`, which plain HTTP pages lack. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * Return `value` as an id, or throw `invalid` if it is not one. An integer becomes its decimal string.
 * The check cannot be left to the gateway, because ids go into paths, where `..` would name another route.
 * @param {string} argumentName What the error calls the value.
 * @param {unknown} value
 */
export function checkedId(argumentName, value) {
  const id = Number.isSafeInteger(value) ? String(value) : value;
  if (typeof id === "string" && ID.test(id)) return id;
  throw badArgumentError(
    argumentName,
    "An id or name is 1 to 128 characters of A-Z a-z 0-9 . _ : - and not only dots.",
  );
}
