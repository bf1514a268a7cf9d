// Ends the tool calls that a page is running when it is unloaded, so that their turn does not wait for a timeout.

/** @import { ChatRequests } from "./chat-requests.js" */
import { LEFT, leftClaimants, noteLeftCall } from "../screen/leaving.js";

/**
 * What ends each call that this page holds, by the call's id. A page may make a new transport at each render.
 * @type {Map<string, () => void>}
 */
const held = new Map();

function giveUpAll() {
  for (const giveUp of held.values()) giveUp();
  held.clear();
}

/**
 * Note a chunk that hands the page a call or ends one. A call that the tab's last page left is ended at once.
 * @param {ChatRequests<any>} requests
 * @param {string} chatId
 * @param {Record<string, any>} chunk
 */
export function watchCall(requests, chatId, { type, toolCallId, providerExecuted }) {
  if (type.startsWith("tool-output-")) held.delete(toolCallId);
  if (type !== "tool-input-available") return;
  const path = `calls/${encodeURIComponent(toolCallId)}/result`;
  const key = requests.runUrl(chatId, path);
  if (!providerExecuted) {
    globalThis.addEventListener?.("pagehide", giveUpAll);
    held.set(toolCallId, () => {
      noteLeftCall(key, "");
      requests.postWhileUnloading(key, LEFT);
    });
  } else if (leftClaimants(key).length) {
    requests.toRun(chatId, path, LEFT).catch(() => {}); // that page's own request may have arrived
  }
}

/**
 * Forget the calls whose results the gateway has been given.
 * @param {Record<string, any>[]} parts
 */
export function releaseFinishedCalls(parts) {
  for (const { toolCallId, state } of parts) if (state?.startsWith("output-")) held.delete(toolCallId);
}
