import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { connect } from "runwire";
import { Chat } from "./Chat";

const client = connect();
const root = createRoot(document.getElementById("root")!);
const agent = new URLSearchParams(location.search).get("agent") ?? (await client.agents())[0];

// The run's id is in the address, so a reload or a second window shows the same conversation.
async function show() {
  const run = await client.createRun({ id: location.hash.slice(1) || "react-chat", agents: [agent] });
  root.render(
    <StrictMode>
      <Chat client={client} id={run.id} />
    </StrictMode>,
  );
}

addEventListener("hashchange", show);
await show();
