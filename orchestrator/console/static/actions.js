// Buttons. Each one that acts holds its whole request, as the server wrote it into the page.

import { ask } from "./dialogs.js";
import { dropAllDrafts } from "./drafts.js";
import { follow, noteLook, refresh } from "./live.js";
import { post, say } from "./requests.js";

const toast = document.getElementById("toast");
const TOAST_MS = 8000;
let toastTimer;

export function tell(text) {
  say(toast, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say(toast), TOAST_MS);
}

export async function perform(action, more = {}) {
  const body = { ...JSON.parse(action.body), ...more };
  if (body.head) await noteLook();
  const reply = await post(action.post, body);
  if ("signsOut" in action) return dropAllDrafts(action.signsOut), location.reload();
  if ("follows" in action) follow();
  if (action.done) tell(action.done.replace("{id}", reply.id));
  refresh();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const action = { ...button?.dataset };
  if ("close" in action) button.closest("dialog").close();
  else if ("reload" in action) location.reload();
  else if (action.open) document.getElementById(action.open).showModal();
  else if (action.script) document.dispatchEvent(new CustomEvent(action.script, { detail: action }));
  else if (action.ask) ask(action, (fields) => perform(action, fields));
  else if (action.post) perform(action).catch((error) => tell(error.message));
});
