// A React page with the real `useChat`, whose buttons do all the things at which it aborts its request.

import { useChat } from "@ai-sdk/react";
import { createElement as h, startTransition, StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { RunwireTransport } from "../../../../../clients/runwire_web/client/ai-sdk.js";

const transport = new RunwireTransport(globalThis.options);
const button = (name, onClick) => h("button", { onClick }, name);

function Chat({ id, stored }) {
  const chat = useChat({ id, messages: stored, resume: true, transport });
  const parts = chat.messages.flatMap((message) => message.parts);
  return h(
    "main",
    null,
    h("p", null, `${parts.map((part) => part.text ?? part.state ?? "").join("")} (${chat.status})`),
    button("Stop", () => chat.stop()),
  );
}

function App({ stored }) {
  const [id, setId] = useState("chat");
  return h(
    "div",
    null,
    id && h(Chat, { id, stored: id === "chat" ? stored : [] }),
    button("Open", () => setId("chat")),
    button("Close", () => setId("")),
    button("Switch", () => setId("other")),
    button("Navigate", () => startTransition(() => setId(""))),
    button("Later", () => setTimeout(() => setId("other"))),
  );
}

const stored = await transport.loadMessages("chat");
createRoot(globalThis.document.body).render(h(StrictMode, null, h(App, { stored })));
