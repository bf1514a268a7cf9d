import { RunwireError } from "./errors.js";

const ID = /^(?!\.+(?:~|$))[\w.:-]{1,128}(?:~[A-Za-z0-9~]{1,256})?$/;

/** `crypto.randomUUID` is missing on plain HTTP pages. This is not. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * An integer means its decimal string. Ids go into paths, where `..` would name another route.
 * @param {string} name
 * @param {unknown} value
 */
export function checkedId(name, value) {
  const id = Number.isSafeInteger(value) ? String(value) : value;
  if (typeof id === "string" && ID.test(id)) return id;
  throw new RunwireError(
    "invalid",
    `Bad \`${name}\`. An id or name is 1 to 128 characters of A-Z a-z 0-9 . _ : - and not only dots.`,
  );
}
