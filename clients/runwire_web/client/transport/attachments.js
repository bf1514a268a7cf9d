// Turns the files of a send or a tool's result into the JSON parts that the gateway takes.

import { badArgumentError, RunwireError } from "../protocol/errors.js";

/**
 * A file to send: a browser's `File` or `Blob`, or a file part, whose `data` is base64.
 * @typedef {(Blob & {name?: string})
 *   | {media_type: string, data?: string | null, url?: string | null, name?: string | null}} Attachment
 */

/** How many bytes go to `String.fromCharCode` at once. Engines limit the number of a call's arguments. */
const CHUNK_BYTES = 8192;

/**
 * Check the option `files`, and copy it to a list.
 * @param {Iterable<Attachment>} files
 */
export function listOfFiles(files) {
  if (!files?.[Symbol.iterator]) throw badArgumentError("files", "Give a list of files.");
  return [...files];
}

/**
 * Make a message's file part from an attachment. A `Blob` is read whole, and encoded as base64.
 * @param {Attachment} file
 */
export async function toFilePart(file) {
  if (!(file instanceof Blob)) return { type: "file", ...file };
  const buffer = await file.arrayBuffer().catch((cause) => {
    throw new RunwireError("invalid", `Cannot read the file ${file.name ?? ""}: ${cause}`, { cause });
  });
  return {
    type: "file",
    media_type: file.type || "application/octet-stream",
    name: file.name,
    data: toBase64(buffer),
  };
}

/** @param {ArrayBuffer} buffer */
function toBase64(buffer) {
  const bytes = new Uint8Array(buffer);
  let binary = "";
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    binary += String.fromCharCode(...bytes.subarray(start, start + CHUNK_BYTES));
  }
  return btoa(binary);
}
