// The start: connect to the gateway that served this page, with a token if it wants one.
import { connect } from "../client/index.js";
import { html, render, useEffect, useMemo, useState } from "./preact.js";
import { focus, Item } from "./widgets.js";
import { Workspace } from "./workspace.js";

const GATEWAY = new URL("..", import.meta.url).href;
const TOKEN_KEY = `runwire.token ${GATEWAY}`;

/** @param {{refusal: string | null, use: (token: string) => void}} props */
function SignIn({ refusal, use }) {
  /** @param {Event & {currentTarget: HTMLFormElement}} event */
  const submit = (event) => {
    event.preventDefault();
    use(String(new FormData(event.currentTarget).get("token")).trim());
  };
  return html`<main class="gate">
    <form method="post" onSubmit=${submit}>
      <img src="console/logo.svg" alt="" />
      <h1>Sign in to runwire</h1>
      <p class="quiet">Paste a token, as from <code>runwire token</code>.</p>
      ${refusal && html`<p class="failure" role="alert">${refusal}</p>`}
      <input name="token" type="password" aria-label="Token" placeholder="Token"
        autocomplete="off" required ref=${focus} />
      <button class="primary">Sign in</button>
    </form>
  </main>`;
}

function App() {
  const [login, setLogin] = useState({ token: sessionStorage.getItem(TOKEN_KEY) ?? undefined });
  const client = useMemo(() => connect({ url: GATEWAY, ...login }), [login]);
  useEffect(() => () => client.close(), [client]);
  /** @param {string} token */
  const use = (token) => {
    sessionStorage.setItem(TOKEN_KEY, token);
    setLogin({ token });
  };
  const signIn = (/** @type {string} */ reason) =>
    html`<${SignIn} refusal=${login.token ? reason : null} use=${use} />`;
  return html`<${Item} key=${client} as=${Workspace} client=${client} signIn=${signIn} />`;
}

const theme = localStorage.getItem("runwire.theme");
if (theme) document.documentElement.dataset.theme = theme;
render(html`<${App} />`, document.body);
