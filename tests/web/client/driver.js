// Runs the snippets that the `js` fixture sends, one JSON line each way. They share the global scope.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { WebSocket } from "ws";
import * as runwire from "../../../clients/runwire_web/client/index.js";

/** Connect a client whose incoming frames each pass through `wire.tamper`, which returns the frames to deliver. */
function open(options) {
  const wire = { tamper: (frame) => [frame], sent: [], sockets: [] };
  wire.deliver = (...frames) => wire.sockets.at(-1).listener({ data: JSON.stringify(frames) });
  class Tapped extends WebSocket {
    constructor(url) {
      super(url);
      wire.sockets.push(this);
    }
    set onmessage(listener) {
      this.listener = listener;
      super.onmessage = ({ data }) =>
        listener({ data: JSON.stringify(JSON.parse(data).flatMap((frame) => wire.tamper(frame))) });
    }
    send(data) {
      wire.sent.push(JSON.parse(data));
      super.send(data);
    }
  }
  return Object.assign(runwire.connect({ WebSocket: Tapped, ...options }), { wire });
}

/** Keep back the frames that `wanted` picks. Resolves, at the first, with a function that lets them all go. */
function hold({ wire }, wanted) {
  const held = [];
  return new Promise((resolve) => {
    wire.tamper = (frame) => {
      if (!wanted(frame)) return [frame];
      held.push(frame);
      resolve(() => {
        wire.tamper = (frame) => [frame];
        wire.deliver(...held);
      });
      return [];
    };
  });
}

const realFetch = fetch;

/** Pass every request through `handler(send, "METHOD /path", request)`. */
function intercept(handler) {
  globalThis.fetch = (url, request) =>
    handler(() => realFetch(url, request), `${request.method ?? "GET"} ${url.pathname}`, request);
}

/** Wait until `condition(view)` holds. Unlike `until`, it can test `live`, `error` or `sending` too. */
function seen(view, condition) {
  return new Promise((resolve) => {
    const check = () => condition(view) && resolve();
    view.subscribe(check);
    check();
  });
}

/** Return a list that records `draw(view)` now and after every change of the view, without repeats. */
function film(view, draw) {
  const frames = [draw(view)];
  view.subscribe(
    () => JSON.stringify(draw(view)) !== JSON.stringify(frames.at(-1)) && frames.push(draw(view)),
  );
  return frames;
}

/** A promise that the test resolves by calling its `open` method. */
function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open: (value) => open(value) });
}

const texts = (state) => state?.messages.map((message) => message.text);
const says = (text) => (state) => texts(state)?.at(-1) === text;
const idle = (state) => state.activity === "idle";
const any = () => true;
const failure = (promise) =>
  promise.then(
    () => assert.fail("It did not reject."),
    (error) => error,
  );

const tools = { assert, open, hold, intercept, seen, film, gate, texts, says, idle, any, failure };
Object.assign(globalThis, runwire, tools);

const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const { code, values } = JSON.parse(line);
  Object.assign(globalThis, values);
  const reply = await AsyncFunction(code)().then(
    (value) => ({ value }),
    (error) => ({ error: error.stack }),
  );
  process.stdout.write(`${JSON.stringify(reply)}\n`);
}
process.exit();
