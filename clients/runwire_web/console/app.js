// The console's entry point. It connects to the gateway that served the page, and draws the page.
//
// Each folder imports only those after it:
//   shell/         the sidebar, the selected tab, signing in and the theme
//   conversation/  one tab: its header, its composer, and the panels above the composer
//   transcript/    messages, their parts and tool calls
//   questions/     the cards of questions and approvals
//   markdown/      draws an answer's text safely, and cheaply while it grows
//   components/    buttons, icons and other small components
//   base/          Preact, shared hooks, and the wording of codes and numbers

import { connect } from "../client/index.js";
import { html, render, useEffect, useLayoutEffect, useMemo, useState } from "./base/preact.js";
import { Isolated } from "./components/isolated.js";
import { AppShell } from "./shell/app-shell.js";
import { SignInForm } from "./shell/sign-in-form.js";
import { restoreTheme } from "./shell/theme.js";

const GATEWAY_URL = new URL("..", import.meta.url).href;
const TOKEN_STORAGE_NAME = `runwire.token ${GATEWAY_URL}`;

/**
 * If the page's address ends in `#token=...`, store that token and take it out of the address and the history.
 * @param {string} newHash What the address ends in afterwards.
 * @returns {boolean} Whether a token was stored.
 */
function takeTokenFromAddress(newHash) {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  const address = new URL(location.href);
  address.hash = newHash;
  history.replaceState(null, "", address);
  if (token) sessionStorage.setItem(TOKEN_STORAGE_NAME, token);
  return Boolean(token);
}

/** Read the stored token into a new object, so that signing in again makes a new client even with the same token. */
function storedLogin() {
  return { token: sessionStorage.getItem(TOKEN_STORAGE_NAME) ?? undefined };
}

/** The whole page. It keeps one client for the current token, and starts afresh when the token changes. */
function App() {
  const [login, setLogin] = useState(storedLogin);
  const client = useMemo(() => connect({ url: GATEWAY_URL, ...login }), [login]);
  useEffect(() => () => client.close(), [client]);
  useLayoutEffect(() => {
    addEventListener("hashchange", ({ oldURL }) => {
      if (takeTokenFromAddress(new URL(oldURL).hash)) setLogin(storedLogin());
    });
  }, []);
  /** @param {string} token */
  const signIn = (token) => {
    sessionStorage.setItem(TOKEN_STORAGE_NAME, token);
    setLogin(storedLogin());
  };
  /** @param {string} refusal */
  const drawSignIn = (refusal) => html`<${SignInForm} refusal=${login.token ? refusal : null} signIn=${signIn} />`;
  return html`<${Isolated} key=${client} as=${AppShell} client=${client} drawSignIn=${drawSignIn} />`;
}

restoreTheme();
takeTokenFromAddress("");
render(html`<${App} />`, document.body);
