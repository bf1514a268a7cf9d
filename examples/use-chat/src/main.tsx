import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { connect, type RunwireError } from "runwire";
import { RunwireTransport } from "runwire/ai-sdk";
import { Chat } from "./Chat";
import { SignIn, token } from "./SignIn";
import "./style.css";

// The chat's id is in the address, so a reload or a second window shows the same conversation.
const query = new URLSearchParams(location.search);
const chosenAgent = query.get("agent");
const id = query.get("chat") || (chosenAgent ? `use-chat-${chosenAgent}` : "use-chat");
const client = connect({ token });
const root = createRoot(document.getElementById("root")!);

/** Create the chat's run, unless it exists, and give its agent. */
async function ensureRun() {
  try {
    return (await client.run(id).state()).agents[0];
  } catch (error) {
    if ((error as RunwireError).code !== "not_found") throw error;
    const agent = chosenAgent || "helper";
    await client.createRun({ id, agents: [agent] });
    return agent;
  }
}

async function show() {
  const page = await ensureRun().then(
    (agent) => <Chat client={client} transport={new RunwireTransport({ api: `/ai-sdk/${agent}`, token })} id={id} />,
    (error: RunwireError) => (
      <main>
        <p role="alert">{error.message}</p>
        {error.code === "unauthorized" ? <SignIn then={show} /> : <button onClick={show}>Try again</button>}
      </main>
    ),
  );
  root.render(<StrictMode>{page}</StrictMode>);
}

show();
