// The start: connect to the gateway that served this page, with the token that it was given.
import { connect } from "../client/index.js";
import { html, render, useEffect, useLayoutEffect, useMemo, useState } from "./preact.js";
import { focus, Item } from "./widgets.js";
import { Workspace } from "./workspace.js";

const GATEWAY = new URL("..", import.meta.url).href;
const TOKEN_KEY = `runwire.token ${GATEWAY}`;

/**
 * Keep the token of an address that ends in `#token=...`, and take it out of the address and its history entry.
 * @param {string} fragment What to put in its place.
 * @returns {boolean} Whether there was one.
 */
function takeToken(fragment) {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  history.replaceState(null, "", Object.assign(new URL(location.href), { hash: fragment }));
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  return Boolean(token);
}

/** A new object each time, so that even the same token makes a new client. */
const storedLogin = () => ({ token: sessionStorage.getItem(TOKEN_KEY) ?? undefined });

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
      <p class="quiet">
        Paste a token. <code>runwire token me --space default</code> makes one where the gateway runs.
      </p>
      ${refusal && html`<p class="failure" role="alert">${refusal}</p>`}
      <input name="token" type="password" aria-label="Token" placeholder="Token"
        autocomplete="off" required ref=${focus} />
      <button class="primary">Sign in</button>
    </form>
  </main>`;
}

function App() {
  const [login, setLogin] = useState(storedLogin);
  const client = useMemo(() => connect({ url: GATEWAY, ...login }), [login]);
  useEffect(() => () => client.close(), [client]);
  useLayoutEffect(() => {
    addEventListener("hashchange", ({ oldURL }) => takeToken(new URL(oldURL).hash) && setLogin(storedLogin()));
  }, []);
  /** @param {string} token */
  const use = (token) => {
    sessionStorage.setItem(TOKEN_KEY, token);
    setLogin(storedLogin());
  };
  const signIn = (/** @type {string} */ reason) =>
    html`<${SignIn} refusal=${login.token ? reason : null} use=${use} />`;
  return html`<${Item} key=${client} as=${Workspace} client=${client} signIn=${signIn} />`;
}

const theme = localStorage.getItem("runwire.theme");
if (theme) document.documentElement.dataset.theme = theme;
takeToken("");
render(html`<${App} />`, document.body);
