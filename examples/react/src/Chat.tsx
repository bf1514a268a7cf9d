import { useState, type SubmitEvent } from "react";
import type { Client, Tools } from "runwire";
import { useRun } from "runwire/react";
import { QuestionCard } from "./QuestionCard";
import { SignIn } from "./SignIn";
import { Transcript } from "./Transcript";

// These run in the browser: once for each call, however many windows show the chat.
const tools: Tools = {
  get_time_zone: {
    description: "The time zone that the user is in.",
    execute: () => Intl.DateTimeFormat().resolvedOptions().timeZone,
  },
};

export function Chat({ client, id }: { client: Client; id: string }) {
  const { state, sending, live, error } = useRun(client, id, { tools });
  const [draft, setDraft] = useState("");
  const [problem, setProblem] = useState("");
  const report = (failure: Error) => setProblem(failure.message);
  const run = client.run(id);
  const working = state && (state.activity !== "idle" || state.live_below > 0);
  const status = state?.questions.length ? "Waiting for you" : working || sending.length ? "Working…" : "Ready";

  function submit(event: SubmitEvent) {
    event.preventDefault();
    setDraft("");
    setProblem("");
    run.send(draft).catch((failure) => {
      setDraft((typedSince) => `${draft} ${typedSince}`.trim());
      setProblem(`Not sent. ${failure.message}`);
    });
  }

  // The view of a deleted run has ended, and would not show what a new message starts.
  if (error?.code === "not_found") {
    return (
      <main>
        <p role="alert">{error.message}</p>
        <button onClick={() => location.reload()}>Start again</button>
      </main>
    );
  }

  return (
    <main>
      <header>
        <h1>{state?.agents.join(", ")}</h1>
        <button onClick={() => (location.hash = crypto.getRandomValues(new BigUint64Array(1)).join())}>New chat</button>
      </header>
      <section>
        <Transcript messages={state?.messages ?? []} sending={sending} />
      </section>
      {state?.questions.map((question) => (
        <QuestionCard key={question.id} client={client} question={question} report={report} />
      ))}
      <p role="status">{live ? status : "Connecting…"}</p>
      <p role="alert">{error?.message ?? problem}</p>
      {error?.code === "unauthorized" && <SignIn />}
      <form onSubmit={submit}>
        <input aria-label="Message" required autoFocus value={draft} onChange={(event) => setDraft(event.target.value)} />
        <button>Send</button>
        <button type="button" disabled={!working} onClick={() => run.stop().catch(report)}>
          Stop
        </button>
      </form>
    </main>
  );
}
