import { HttpAgent, runHttpRequest, transformHttpEventStream } from "@ag-ui/client";

/** AG-UI's `HttpAgent`, whose `connectAgent()` loads the thread and follows an answer that is under way. */
export class RunwireAgent extends HttpAgent {
  /**
   * @protected
   * @param {import("@ag-ui/client").RunAgentInput} input
   * @returns {ReturnType<HttpAgent["run"]>}
   */
  connect(input) {
    this.abortController = new AbortController(); // an earlier `abortRun()` has spent the last one
    const url = this.url.replace(/\/?(?=\?|$)/, `/${encodeURIComponent(input.threadId)}/stream`);
    const request = { ...this.requestInit(input), method: "GET", body: null };
    return transformHttpEventStream(runHttpRequest(() => this.fetch(url, request)));
  }
}
