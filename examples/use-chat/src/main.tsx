import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Chat } from "./Chat";
import { storedMessages } from "./conversation";

// The chat's id is in the address, so a reload or a second window shows the same conversation.
const query = new URLSearchParams(location.search);
const agent = encodeURIComponent(query.get("agent") ?? "helper");
const id = encodeURIComponent(query.get("chat") ?? "use-chat");

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <Chat agent={agent} id={id} stored={await storedMessages(agent, id)} />
  </StrictMode>,
);
