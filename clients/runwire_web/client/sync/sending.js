// Sends a message to a run or a tab, and offers it to the open views so that they show it before the broker has it.

/** @import { Annotations, Mode, ToolSpec } from "../protocol/types.js" */
/** @import { Attachment } from "../transport/attachments.js" */
/** @import { OutgoingSend, Session } from "./session.js" */
import { badArgumentError } from "../protocol/errors.js";
import { checkedId, newId } from "../protocol/ids.js";
import { runTopic } from "../protocol/topics.js";
import { listOfFiles, toFilePart } from "../transport/attachments.js";

/**
 * The options of `Run.send` and `Tab.send`.
 * @typedef {object} SendOptions
 * @property {Mode} [mode] What happens if the run is busy. It defaults to the run's own mode.
 * @property {string} [to] The name of the one agent or child that gets the message.
 * @property {Iterable<Attachment>} [files]
 * @property {readonly {name: string, value: unknown, id?: string | null}[]} [data] The message's data parts.
 * @property {readonly ToolSpec[]} [tools] Tools that a screen will run in this exchange, beside those of `setTools`.
 * @property {string | null} [replaces] The id of an earlier message to edit. It and all after it become an
 *   earlier version.
 * @property {boolean} [silent] Keep the message and its answer out of the transcript, and out of `sending`.
 * @property {string | number} [id] The message's id. Sending the same id again changes nothing.
 * @property {unknown} [metadata] Only the agent gets this.
 * @property {Annotations} [annotations] Every viewer sees these on the message.
 */

/**
 * The gateway's reply to a send or a regenerate.
 * @typedef {{id: string, generation: number | null, run_id: string}} SendReply
 */

/**
 * Send a message, and give the gateway's reply. Unless the message is silent, views have it in `sending` at once.
 * @param {Session} session
 * @param {{topic: string, path: string, runId?: string}} target A run, or a tab, which has no `runId`.
 * @param {string} text
 * @param {SendOptions} options
 * @returns {Promise<SendReply>}
 */
export async function sendMessage(session, { topic, path, runId }, text, { files = [], id = newId(), ...options }) {
  if (typeof text !== "string") throw badArgumentError("text", "Give a string.");
  const [replaces, annotations] = [options.replaces ?? null, options.annotations ?? {}];
  const message = { id: checkedId("id", id), text, files: listOfFiles(files), replaces, annotations };
  const tools = options.silent ? options.tools : session.toolsFor({ path, runId }, options.tools);
  const fileParts = Promise.all(message.files.map(toFilePart));
  const body = fileParts.then((parts) => ({ ...options, ...message, tools, files: parts }));
  const reply = session.command(topic, "POST", `${path}/messages`, body).then((sent) => {
    // A known `runId` stays: a message that went on to a child shows in the run that it was sent to.
    outgoing.runId ??= sent.run_id;
    session.recordAcknowledgement(runTopic(sent.run_id));
    return sent;
  });
  /** @type {OutgoingSend} */
  const outgoing = { message, path, runId, boundRunId: session.boundRunIds.get(path), reply };
  if (options.silent) return reply;
  session.outgoingSends.add(outgoing);
  for (const view of [...session.views]) view.offerSend(outgoing);
  return reply.finally(() => session.outgoingSends.delete(outgoing));
}
