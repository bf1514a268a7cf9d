/* global document, location, addEventListener */
// Chats come live from the gateway, by the session's cookie. The rest comes from the app's /account.

import { connect } from "/spaces/any/client/index.js"; // the same files under every name

const $ = (selector) => document.querySelector(selector);
let account, ownClient, chat;

/** Strings among `children` become text nodes, so nobody's words are ever read as HTML. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const link = (owner, id, text) => element("a", { href: `#${owner}/${id}` }, text);
const button = (text, action) => element("button", { onclick: handler(action) }, text);
const list = (selector, rows) => $(selector).replaceChildren(...rows.map((row) => element("li", {}, ...row)));
const showError = (error) => ($("#error").textContent = error?.message ?? "");

function handler(action) {
  return async (event) => {
    event.preventDefault();
    showError(null);
    await action(event).catch(showError);
  };
}

async function call(method, path, body) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail[0].msg ?? reply.detail);
  return reply;
}

async function loadAccount() {
  const latest = await call("GET", "/account");
  if (JSON.stringify(latest) === JSON.stringify(account)) return;
  account = latest;
  const { name, tokens_left, notices, shared_with_me } = account;
  $("#account").textContent = `${name} has ${tokens_left} tokens left this month.`;
  list("#notices", notices.map(({ chat, text }) => [chat ? link(name, chat, text) : text]));
  list("#shared", shared_with_me.map(({ owner, chat }) => [link(owner, chat, `A chat of ${owner}`)]));
  drawGuests();
}

function drawGuests() {
  const shares = account.shared_by_me.filter((share) => share.chat === chat?.run.id);
  list("#guests", shares.map(({ guest }) => [`${guest} can read this.`, button("Take back", () => share("DELETE", guest))]));
}

async function share(method, guest) {
  await call(method, `/shares/${chat.run.id}/${encodeURIComponent(guest)}`);
  await loadAccount();
}

function openChat() {
  chat?.client.close();
  chat = undefined;
  const [, owner, id] = location.hash.match(/^#(\w+)\/([\w-]+)$/) ?? [];
  if (id) {
    const client = connect({ url: `/spaces/${owner}` });
    const run = client.run(id);
    chat = { owner, client, run, view: run.watch() };
    chat.view.subscribe(drawChat);
  }
  drawChat();
  drawGuests();
}

function drawChat() {
  const state = chat?.view.error ? undefined : chat?.view.state;
  showError(chat?.view.error);
  $("#controls").hidden = !state || chat.owner !== account.name || state.id === "reports";
  const messages = state?.messages.filter((message) => message.text) ?? [];
  list("#messages", messages.map(({ author, agent, role, text }) => [`${role === "tool" ? role : (agent ?? author ?? "app")}: ${text}`]));
  list("#approvals", (state?.questions ?? []).map(({ id, call }) => [
    `Allow ${call.name} ${JSON.stringify(call.arguments)}?`,
    button("Allow", () => chat.run.answer(id, true)),
    button("Deny", () => chat.run.answer(id, false)),
  ]));
}

$("#sign-in").onsubmit = handler(async ({ target, submitter }) => {
  await call("PUT", submitter.value, Object.fromEntries(new FormData(target)));
  location.reload();
});
$("#sign-out").onclick = handler(async () => {
  await call("DELETE", "/session");
  location.replace("/");
});
$("#new-chat").onclick = handler(async () => {
  const run = await ownClient.createRun({ agents: ["assistant"] });
  location.hash = `${account.name}/${run.id}`;
});
$("#report").onclick = handler(async () => {
  await call("PUT", "/report");
  location.hash = `${account.name}/reports`;
});
$("#send").onsubmit = handler(async ({ target }) => {
  const text = target.text.value;
  await chat.run.send(text);
  if (target.text.value === text) target.reset();
});
$("#share").onsubmit = handler(async ({ target }) => {
  await share("PUT", target.guest.value);
  target.reset();
});

await loadAccount().catch(() => ($("#sign-in").hidden = false));
if (account) {
  $("main").hidden = false;
  ownClient = connect({ url: `/spaces/${account.name}` });
  const feed = ownClient.watchRuns();
  feed.subscribe(() => {
    const runs = feed.state?.runs ?? [];
    list("#chats", runs.map(({ id, title, activity }) => [link(account.name, id, title || "Untitled"), ` ${activity.replaceAll("_", " ")}`]));
  });
  addEventListener("hashchange", openChat);
  openChat();
  setInterval(() => loadAccount().catch(showError), 2000);
}
