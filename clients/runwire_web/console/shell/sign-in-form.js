// The form that asks for a token, which takes the page's place while the gateway refuses the client.

import { focusOnMount } from "../base/dom.js";
import { html } from "../base/preact.js";

/**
 * A form with one field, into which a token is pasted.
 * @param {object} props
 * @param {string | null} props.refusal Why the gateway refused the last token, if one was given.
 * @param {(token: string) => void} props.signIn
 */
export function SignInForm({ refusal, signIn }) {
  /** @param {Event & {currentTarget: HTMLFormElement}} event */
  const submit = (event) => {
    event.preventDefault();
    const token = new FormData(event.currentTarget).get("token");
    signIn(String(token).trim());
  };
  return html`<main class="gate">
    <form method="post" onSubmit=${submit}>
      <img src="console/logo.svg" alt="" />
      <h1>Sign in to runwire</h1>
      <p class="quiet">
        Paste a token. <code>runwire token me --space default</code> makes one where the gateway runs.
      </p>
      ${refusal && html`<p class="failure" role="alert">${refusal}</p>`}
      <input name="token" type="password" aria-label="Token" placeholder="Token"
        autocomplete="off" required ref=${focusOnMount} />
      <button class="primary">Sign in</button>
    </form>
  </main>`;
}
