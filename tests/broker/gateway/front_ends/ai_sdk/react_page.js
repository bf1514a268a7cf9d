// A React page on the how-to's example, whose buttons do all the things at which `useChat` aborts its request.

import { createElement as h, startTransition, StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { transport, useConversation } from "./conversation.ts";

const textOf = (part) => part.text ?? (part.providerExecuted === false ? part.type : "");
const button = (name, onClick) => h("button", { onClick }, name);

function Chat({ id, stored }) {
  const chat = useConversation(id, stored);
  const parts = chat.messages.flatMap((message) => message.parts);
  return h(
    "main",
    null,
    h("p", null, `${parts.map(textOf).join("")} (${chat.status})`),
    button("Stop", () => chat.stop()),
    button("Ask to halt", () => {
      globalThis.onmessage = () => chat.stop();
      globalThis.postMessage("stop");
    }),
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
