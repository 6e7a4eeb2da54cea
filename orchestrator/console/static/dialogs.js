// The dialogs that ask before an action. `parts.html` describes an action; a dialog's fields are added to its body.

import { dropDraft, newKey, readDraft, saveDraft } from "./drafts.js";
import { onSubmit, say } from "./requests.js";

/** How a field's text becomes a JSON value, by its data-as. */
const READERS = {
  text: (text) => text.trim(),
  optional: (text) => text.trim() || undefined,
  number: Number,
  numbers: (text) => (text.match(/\d+/g) ?? []).map(Number),
  words: (text) => text.split(",").map((word) => word.trim()).filter(Boolean),
};
/** What is being asked. The action is a copy, so what is sent is what was on screen when the dialog opened. */
let asked;

const fieldsOf = (form) => [...form.elements].filter((field) => field.name && !field.disabled);
const isTyped = (field) => !["checkbox", "file", "select-one"].includes(field.type);
const draftName = ({ post, draft, label }) => `${post.replace(/^[./]+/, "")} ${draft ?? label}`;

function fill(form, values) {
  for (const field of fieldsOf(form).filter(isTyped)) field.value = values[field.name] ?? "";
}

function keepDraft(form) {
  const typed = Object.fromEntries(fieldsOf(form).filter(isTyped).map((field) => [field.name, field.value]));
  saveDraft(draftName(asked.action), { typed, key: asked.key });
}

function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.slice(reader.result.lastIndexOf(",") + 1) });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

/** A browser cannot show why the daemon refused a request that it was still sending, so the size is checked here. */
function uploads({ files, dataset }) {
  const [all, most] = [[...files], Number(dataset.mostBytes)];
  const empty = all.find((file) => !file.size);
  if (empty) throw new Error(`${empty.name} is empty.`);
  if (all.reduce((sum, file) => sum + file.size, 0) > most) throw new Error(`The files may have ${most / 2 ** 20} MiB in all.`);
  return Promise.all(all.map(upload));
}

async function values(form) {
  // Some fields mean something even when they are sent as they were, such as an empty list of earlier tasks.
  const isWanted = (field) => !("ifChanged" in field.dataset) || field.value !== String(asked.given[field.name] ?? "");
  const read = (field) => {
    if (field.type === "file") return uploads(field);
    return field.type === "checkbox" ? field.checked : READERS[field.dataset.as ?? "text"](field.value);
  };
  const entries = await Promise.all(fieldsOf(form).filter(isWanted).map(async (field) => [field.name, await read(field)]));
  return Object.fromEntries("keyed" in form.dataset ? [...entries, ["key", asked.key]] : entries);
}

/** The one dialog for all plain questions shows only the parts that this action has. */
function prepareQuestion(dialog, action, context) {
  const { message, always } = dialog.querySelector("form").elements;
  for (const [field, isUsed] of [[message, action.message], [always, action.always]]) {
    field.closest("label").hidden = field.disabled = !isUsed;
  }
  const isForCommit = action.message === "commit"; // It is sent even if untouched, so that what lands is what was shown.
  message.previousElementSibling.textContent = isForCommit ? "The commit's message" : "For the agents. It binds every later round.";
  message.rows = isForCommit ? 7 : 3;
  message.required = action.message !== "optional";
  message.placeholder = message.required ? "" : "Optional";
  const shown = context ?? document.getElementById(action.context)?.cloneNode(true);
  for (const element of shown ? [shown, ...shown.querySelectorAll("[id]")] : []) element.removeAttribute("id");
  dialog.querySelector(".context").replaceChildren(...(shown?.hasChildNodes() ? [shown] : []));
}

/** `send` gets the fields' values. `context` is an element to read while answering. */
export function ask(action, send, context) {
  const dialog = document.getElementById(action.dialog ?? "asking");
  const form = dialog.querySelector("form");
  const [given, draft] = [JSON.parse(action.fill ?? "{}"), readDraft(draftName(action))];
  asked = { action, send, given, key: draft?.key ?? newKey() };
  form.reset();
  if (!action.dialog) prepareQuestion(dialog, action, context);
  fill(form, draft?.typed ?? given);
  const confirm = form.querySelector("[type=submit]");
  confirm.textContent = action.confirm ?? action.label;
  say(form.querySelector("h2"), action.ask);
  say(form.querySelector(".note"), action.note);
  say(form.querySelector(".problem"));
  form.querySelector(".restored").hidden = !draft;
  dialog.showModal();
  // A long question has its point and its options at the end.
  if (action.message === "required") form.querySelector(".context:has(> .question)")?.scrollTo(0, 1e9);
  ((action.message !== "commit" && fieldsOf(form)[0]) || confirm).focus();
}

for (const form of document.querySelectorAll("dialog form")) {
  form.addEventListener("input", ({ target }) => isTyped(target) && keepDraft(form));
  form.querySelector(".restored button").addEventListener("click", () => {
    dropDraft(draftName(asked.action));
    fill(form, asked.given);
    form.querySelector(".restored").hidden = true;
  });
  onSubmit(form, async () => {
    const { action, send } = asked;
    await send(await values(form));
    dropDraft(draftName(action));
    if (asked.action === action) form.closest("dialog").close();
  });
}
