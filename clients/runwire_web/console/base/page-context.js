// The Preact context through which any component reaches the client, the error banner and the tabs.

/** @import { Client } from "../../client/index.js" */
import { createContext, useContext } from "./preact.js";

/**
 * What every component of the page can use. `AppShell` provides it.
 * @typedef {object} Page
 * @property {Client} client
 * @property {(work: Promise<unknown>) => Promise<boolean>} tryAction Waits for something that the person asked for,
 *   and gives whether it succeeded. It clears the error banner first, and shows a failure there.
 * @property {(error: Error) => void} showError Shows in the error banner that something failed which the page
 *   did by itself.
 * @property {(runId: string) => void} showRun Selects the run's tab, or opens one for it.
 */

export const PageContext = createContext(/** @type {Page} */ ({}));

/** Get the page's client, and its functions for showing errors and runs. */
export function usePage() {
  return useContext(PageContext);
}
