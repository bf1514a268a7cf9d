// Sending a message, which views show before the broker has it.

/** @import { Session } from "./session.js" */
/** @import { Mode } from "./types.js" */
import { RunwireError } from "./errors.js";
import { checkedId, newId } from "./ids.js";

/**
 * A browser's file, or a file part, whose `data` is base64.
 * @typedef {(Blob & {name?: string})
 *   | {media_type: string, data?: string | null, url?: string | null, name?: string | null}} Attachment
 */

/**
 * @typedef {object} SendOptions
 * @property {Mode} [mode] What happens if the run is busy. It defaults to the run's own.
 * @property {string} [to] One agent or child.
 * @property {Iterable<Attachment>} [files]
 * @property {string | null} [replaces] An earlier message to edit: it and all after it go.
 * @property {boolean} [silent] Keep the message and its answer out of the transcript, and out of `sending`.
 * @property {string | number} [id] Sending the same id again changes nothing.
 * @property {unknown} [metadata]
 */

/**
 * @typedef {Readonly<{
 *   id: string, text: string, files: readonly Attachment[], replaces: string | null,
 * }>} Sending
 */

/**
 * `path` is that of the run or tab that it was sent to. A tab's `run` is known only from the reply,
 * and until then the best guess is the one that this client had `bound` it to.
 * @typedef {{message: Sending, path: string, run?: string, bound?: string, reply: Promise<unknown>}} Outgoing
 */

/**
 * @param {Session} session
 * @param {{topic: string, path: string, run?: string}} target
 * @param {string} text
 * @param {SendOptions} options
 * @returns {Promise<{id: string, generation: number | null, run_id: string}>}
 */
export async function send(session, { topic, path, run }, text, { files = [], id = newId(), ...options }) {
  if (typeof text !== "string") throw new RunwireError("invalid", "Bad `text`. Give a string.");
  if (!files?.[Symbol.iterator]) throw new RunwireError("invalid", "Bad `files`. Give a list of files.");
  const message = { id: checkedId("id", id), text, files: [...files], replaces: options.replaces ?? null };
  const body = Promise.all(message.files.map(asPart)).then((parts) => ({
    ...options,
    ...message,
    files: parts,
  }));
  const reply = session.command(topic, "POST", `${path}/messages`, body).then((sent) => {
    outgoing.run ??= sent.run_id; // one that went on to a child shows in the run that it was sent to
    session.acknowledge(`run/${sent.run_id}`);
    return sent;
  });
  /** @type {Outgoing} */
  const outgoing = { message, path, run, bound: session.bindings.get(path), reply };
  if (options.silent) return reply;
  session.outbox.add(outgoing);
  for (const view of [...session.views]) view.offer(outgoing);
  return reply.finally(() => session.outbox.delete(outgoing));
}

/** @param {Attachment} file */
async function asPart(file) {
  if (!(file instanceof Blob)) return { type: "file", ...file };
  const buffer = await file.arrayBuffer().catch((cause) => {
    throw new RunwireError("invalid", `Cannot read the file ${file.name ?? ""}: ${cause}`, { cause });
  });
  return {
    type: "file",
    media_type: file.type || "application/octet-stream",
    name: file.name,
    data: base64(buffer),
  };
}

/** @param {ArrayBuffer} buffer */
function base64(buffer) {
  const bytes = new Uint8Array(buffer);
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192)
    binary += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(binary);
}
