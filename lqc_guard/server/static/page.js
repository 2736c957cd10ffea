// Wires up the chat and the paste panel.

import { call, chunks } from "./api.js";
import { Reply, element } from "./reply.js";

const $ = (id) => document.getElementById(id);
let conversation = { messages: [], ended: new AbortController() };

async function request(path, options) {
  try {
    return await call(path, { token: $("token").value.trim(), ...options });
  } catch (error) {
    if (error.status === 401) $("token-field").hidden = false;
    throw error;
  }
}

async function listModels() {
  const models = await request("v1/models").then((response) => response.json(), () => null);
  const names = (models?.data ?? []).map((model) => model.id); // Without a list, the name can still be typed.
  $("models").replaceChildren(...names.map((value) => element("option", { value })));
  $("model").value ||= names[0] ?? "";
}

// Keeps the newest text in view, unless the reader has scrolled up.
function following(change) {
  const log = $("log");
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  change();
  if (atEnd) log.scrollTop = log.scrollHeight;
}

async function ask(text) {
  const { messages, ended } = conversation;
  const asked = { role: "user", content: text };
  const reply = new Reply();
  $("log").append(element("div", { className: "user", dir: "auto" }, text), reply.node);
  $("log").scrollTop = $("log").scrollHeight;
  try {
    if (!$("model").value) await listModels();
    const body = { model: $("model").value, messages: [...messages, asked], stream: true };
    for await (const chunk of chunks(await request("v1/chat/completions", { body, signal: ended.signal }))) {
      const delta = chunk.choices[0]?.delta;
      following(() => {
        if (typeof (delta?.content ?? delta?.refusal) === "string") reply.append(delta.content ?? delta.refusal);
        if (chunk.lqc_guard) reply.judge(chunk.lqc_guard);
      });
    }
    messages.push(asked, { role: "assistant", content: reply.text });
  } catch (error) {
    following(() => reply.fail(error));
  }
}

async function verify() {
  const reply = new Reply();
  const evidence = [{ text: $("evidence").value, source: $("source").value.trim() || null }];
  const body = { question: $("question").value, answer: $("answer").value, evidence };
  reply.append(body.answer);
  $("result").replaceChildren(reply.node);
  try {
    reply.judge({ verification: await (await request("v1/verify", { body })).json() });
  } catch (error) {
    reply.fail(error);
  }
  reply.node.scrollIntoView({ block: "nearest" });
}

function onSubmit(form, button, action) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    button.disabled = true;
    await action();
    button.disabled = false;
  });
}

onSubmit($("verify"), $("run"), verify);
onSubmit($("ask"), $("send"), async () => {
  const text = $("message").value.trim();
  $("message").value = "";
  if (text) await ask(text);
});
$("message").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("ask").requestSubmit();
});
$("new-chat").addEventListener("click", () => {
  conversation.ended.abort();
  conversation = { messages: [], ended: new AbortController() };
  $("log").replaceChildren($("hint"));
  $("message").focus();
});

const server = await (await call("health")).json();
$("token-field").hidden = !server.needs_token;
if (server.proxy) {
  $("token").addEventListener("change", listModels);
  if (!server.needs_token) await listModels();
} else {
  $("hint").textContent = "To chat, start the server with --upstream URL. Verifying an answer works without it.";
  for (const id of ["message", "send", "model", "new-chat"]) $(id).disabled = true;
}
