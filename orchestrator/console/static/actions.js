// Buttons and dialogs.

import { decided, refresh } from "./live.js";
import { onSubmit, post } from "./requests.js";

const [asking, adding, toast] = ["asking", "adding", "toast"].map((id) => document.getElementById(id));
const TOAST_MS = 6000;
let pending, toastTimer;

function tell(text) {
  [toast.textContent, toast.hidden] = [text, false];
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), TOAST_MS);
}

async function perform(action, more = {}) {
  await post(action.post, { ...JSON.parse(action.body), ...more });
  if ("reload" in action) return location.reload();
  decided();
  refresh();
}

/** The action is copied, so what is sent is what was on screen when the question was opened. */
function ask(action) {
  const { message } = asking.querySelector("form").elements;
  if (action.post !== pending?.post || action.label !== pending.label || action.ask !== pending.ask) message.value = "";
  pending = action;
  const confirm = asking.querySelector("[type=submit]");
  confirm.textContent = action.label;
  asking.querySelector("h2").textContent = action.ask;
  asking.querySelector(".note").textContent = action.note ?? "";
  asking.querySelector(".problem").textContent = "";
  message.closest("label").hidden = !action.message;
  message.required = action.message === "required";
  message.placeholder = message.required ? "" : "Optional";
  asking.showModal();
  (action.message ? message : confirm).focus();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const action = { ...button?.dataset };
  if ("close" in action) button.closest("dialog").close();
  else if (action.open) document.getElementById(action.open).showModal();
  else if (action.ask) ask(action);
  else if (action.post) perform(action).catch((error) => tell(error.message));
});

onSubmit(asking.querySelector("form"), async ({ message }) => {
  await perform(pending, pending.message ? { message: message.value.trim() } : {});
  message.value = "";
  asking.close();
});

onSubmit(adding.querySelector("form"), async ({ text, priority, after, labels }) => {
  const task = await post("api/tasks", {
    text: text.value,
    priority: Number(priority.value),
    after: (after.value.match(/\d+/g) ?? []).map(Number),
    labels: labels.value.split(",").map((label) => label.trim()).filter(Boolean),
  });
  text.form.reset();
  adding.close();
  tell(`Task ${task.id} is queued.`);
  refresh();
});
