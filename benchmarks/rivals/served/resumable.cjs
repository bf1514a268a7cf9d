// The tokens of model.py through resumable-stream: `node resumable.cjs PORT`, with Redis at REDIS_URL.

const { createHash, randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const { setTimeout: sleep } = require("node:timers/promises");
const { createResumableStreamContext } = require("resumable-stream");

const TOKENS_PER_S = 50;
const context = createResumableStreamContext({ waitUntil: null });

/** Seconds, on the clock that Python's time.monotonic reads. */
const monotonic = () => Number(process.hrtime.bigint()) / 1e9;
const event = (token) => `data: ${JSON.stringify(token)}\n\n`;

async function* events(prompt) {
  const began = monotonic();
  const made = [];
  for (let number = 1; number < Number(prompt); number++) {
    made.push(`${monotonic().toFixed(6)} `);
    yield event(made.at(-1));
    await sleep(Math.max(0, 1000 * (began + number / TOKENS_PER_S - monotonic())));
  }
  yield event(createHash("sha256").update(made.join("")).digest("hex").slice(0, 8));
}

createServer(async (request, response) => {
  const prompt = await json(request);
  const stream = await context.createNewResumableStream(randomUUID(), () => ReadableStream.from(events(prompt)));
  response.writeHead(200, { "content-type": "text/event-stream" });
  for await (const text of stream) response.write(text);
  response.end();
}).listen(process.argv[2], "127.0.0.1");
