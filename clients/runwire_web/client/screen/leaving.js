// Remembers, across a reload, the calls that a page held when it was unloaded.
//
// A page's last request may never arrive. The next page in the same browser tab can then end those calls in its
// place. They are noted only as the page goes, because a duplicated tab gets a copy of `sessionStorage`, and must
// not end a call that the original is still running.

/** The result of a call whose page has gone. */
export const LEFT = { output: "The page was closed before it gave a result. The tool may have run.", is_error: true };

const STORAGE_NAME = "runwire.left-calls";
const MAX_LEFT_CALLS = 100;

/**
 * Note that this page is going while it holds a call.
 * @param {string} key What names the call, such as its HTTP path.
 * @param {string} claimant
 */
export function noteLeftCall(key, claimant) {
  try {
    sessionStorage.setItem(STORAGE_NAME, JSON.stringify([...leftCalls(), [key, claimant]].slice(-MAX_LEFT_CALLS)));
  } catch {
    // The storage is full or forbidden. The page's last request, or else the call's timeout, ends the call.
  }
}

/**
 * The names under which earlier pages of this browser tab may have claimed a call that they left. A page has
 * several if it went before each of its views had learnt whether it had won.
 * @param {string} key
 */
export function leftClaimants(key) {
  return leftCalls().flatMap(([each, claimant]) => (each === key ? [claimant] : []));
}

/** @returns {[key: string, claimant: string][]} */
function leftCalls() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_NAME) ?? "[]");
  } catch {
    return [];
  }
}
