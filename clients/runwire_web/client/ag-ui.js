// The entry point `runwire/ag-ui`: an agent for AG-UI front ends that can resume a thread from the gateway.

import { HttpAgent, runHttpRequest, transformHttpEventStream } from "@ag-ui/client";

/** AG-UI's `HttpAgent`, whose `connectAgent()` loads the thread and follows an answer that is under way. */
export class RunwireAgent extends HttpAgent {
  /**
   * Open the thread's event stream. AG-UI calls this from `connectAgent()`.
   * @protected
   * @param {import("@ag-ui/client").RunAgentInput} input
   * @returns {ReturnType<HttpAgent["run"]>}
   */
  connect(input) {
    this.abortController = new AbortController(); // an earlier `abortRun()` leaves the controller aborted
    const endOfPath = /\/?(?=\?|$)/;
    const url = this.url.replace(endOfPath, `/${encodeURIComponent(input.threadId)}/stream`);
    const request = { ...this.requestInit(input), method: "GET", body: null };
    return transformHttpEventStream(runHttpRequest(() => this.fetch(url, request)));
  }
}
