import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { connect, type RunwireError } from "runwire";
import { Chat } from "./Chat";
import { SignIn, token } from "./SignIn";
import "./style.css";

const client = connect({ token });
const root = createRoot(document.getElementById("root")!);
const chosenAgent = new URLSearchParams(location.search).get("agent");

// The run's id is in the address, so a reload or a second window shows the same conversation.
const runId = () => location.hash.slice(1) || (chosenAgent ? `react-chat-${chosenAgent}` : "react-chat");

/** Create the run, unless it exists. One that exists keeps the agent that it has. */
async function ensureRun(id: string) {
  try {
    await client.run(id).state();
  } catch (error) {
    if ((error as RunwireError).code !== "not_found") throw error;
    const agent = chosenAgent || (await client.agents())[0];
    if (!agent) throw new Error("No agent is on offer. Start a worker.");
    await client.createRun({ id, agents: [agent] });
  }
}

async function show() {
  const id = runId();
  const page = await ensureRun(id).then(
    () => <Chat key={id} client={client} id={id} />,
    (error: RunwireError) => (
      <main>
        <p role="alert">{error.message}</p>
        {error.code === "unauthorized" ? <SignIn then={show} /> : <button onClick={show}>Try again</button>}
      </main>
    ),
  );
  if (id === runId()) root.render(<StrictMode>{page}</StrictMode>);
}

addEventListener("hashchange", show);
show();
