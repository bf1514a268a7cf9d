// What a tab shows before it has a run: the choice of the agents that will answer.

import { usePolled } from "../base/hooks.js";
import { usePage } from "../base/page-context.js";
import { html, useEffect, useRef } from "../base/preact.js";

const POLL_MS = 2000;

/**
 * A toggle button for each agent that workers offer. The first agent is suggested, and the first click replaces
 * that suggestion.
 * @param {{chosenAgents: string[], setChosenAgents: (agents: string[]) => void}} props
 */
export function Welcome({ chosenAgents, setChosenAgents }) {
  const { client } = usePage();
  const offeredAgents = usePolled(() => client.agents(), POLL_MS, []);
  const hasClicked = useRef(false);
  useEffect(() => {
    if (!chosenAgents.length && offeredAgents?.length) setChosenAgents(offeredAgents.slice(0, 1));
  }, [offeredAgents?.length]);
  /** @param {string} name */
  const toggle = (name) => {
    const clicked = hasClicked.current ? chosenAgents : [];
    hasClicked.current = true;
    setChosenAgents(clicked.includes(name) ? clicked.filter((other) => other !== name) : [...clicked, name]);
  };
  const names = [...new Set([...(offeredAgents ?? []), ...chosenAgents])];
  /** @param {string} name */
  const drawAgent = (name) =>
    html`<button aria-pressed=${chosenAgents.includes(name)} onClick=${() => toggle(name)}>${name}</button>`;
  return html`<div class="welcome">
    <img src="console/logo.svg" alt="" />
    <h2>Start a conversation</h2>
    ${
      offeredAgents?.length === 0
        ? html`<p>No worker offers an agent yet. Start one with <code>runwire worker</code>.</p>`
        : html`<p>Choose who answers. Several agents can answer at once.</p>`
    }
    <div role="group" aria-label="Agents">${names.map(drawAgent)}</div>
  </div>`;
}
