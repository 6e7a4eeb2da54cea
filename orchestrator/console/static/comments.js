// Comments on lines of the diff. They are drafts in this browser until they are sent back together.

import { perform } from "./actions.js";
import { ask } from "./dialogs.js";
import { dropDraft, isDraft, newKey, readDraft, saveDraft } from "./drafts.js";

const page = document.body.dataset;
const NAME = `comments ${page.task}`;
/** Each is { id, head, file, line, removed, quote, text }. Its line is in the commit `head`. */
let drafts = readDraft(NAME) ?? [];
const cards = new Map();

const byId = (id) => document.getElementById(id);
const isCurrent = (draft) => draft.head === page.head;
const unsent = () => drafts.filter((draft) => isCurrent(draft) && draft.text.trim());
const pathOf = (file) => JSON.parse(file.dataset.path);
const placeOf = ({ file, line, removed }) => (line ? `${file}:${line}` : removed === undefined ? file : `${file}, a removed line`);

function change(to) {
  drafts = to;
  if (drafts.length) saveDraft(NAME, drafts);
  else dropDraft(NAME);
  draw();
}

const update = (id, fields) => change(drafts.map((draft) => (draft.id === id ? { ...draft, ...fields } : draft)));

function newCard({ id }) {
  const card = byId("draft").content.firstElementChild.cloneNode(true);
  card.querySelector("textarea").addEventListener("input", ({ target }) => update(id, { text: target.value }));
  card.querySelector("input").addEventListener("input", ({ target }) => update(id, { line: Number(target.value) || undefined }));
  card.querySelector(".discard").addEventListener("click", () => change(drafts.filter((draft) => draft.id !== id)));
  card.querySelector(".carry").addEventListener("click", () => {
    const { quote, text } = drafts.find((draft) => draft.id === id);
    const quoted = quote ? `> ${quote}\n\n${text}` : text;
    update(id, { head: page.head, line: undefined, removed: undefined, quote: undefined, text: quoted });
  });
  return cards.set(id, card).get(id);
}

/** The element that a draft goes after: its line if that is on screen, or else the end of its file. */
function anchorOf(draft) {
  const file = isCurrent(draft) && [...document.querySelectorAll(".file")].find((each) => pathOf(each) === draft.file);
  if (!file) return byId("drafts-elsewhere");
  const isIts = (row) =>
    draft.line ? row.children[1].textContent === String(draft.line) : row.matches(".removed") && row.firstChild.textContent === draft.oldLine && row.lastChild.textContent === draft.removed;
  return (draft.quote !== undefined && [...file.querySelectorAll(".line")].find(isIts)) || file.querySelector(".file-end");
}

function isAfter(card, anchor) {
  let before = card.previousElementSibling;
  while (before?.matches(".draft")) before = before.previousElementSibling;
  return before === anchor && card.isConnected;
}

function draw() {
  document.body.toggleAttribute("data-commenting", byId("send-comments") !== null && !("moved" in page));
  for (const [id, card] of cards) if (!drafts.some((draft) => draft.id === id)) card.remove(), cards.delete(id);
  for (const draft of drafts) {
    const [card, anchor] = [cards.get(draft.id) ?? newCard(draft), anchorOf(draft)];
    const [text, line] = [card.querySelector("textarea"), card.querySelector("input")];
    if (text.value !== draft.text) text.value = draft.text;
    if (line !== document.activeElement) line.value = draft.line ?? "";
    card.querySelector(".place").textContent = placeOf(draft);
    line.closest("label").hidden = draft.quote !== undefined || !isCurrent(draft);
    card.querySelector(".outdated").hidden = isCurrent(draft);
    if (!isAfter(card, anchor)) anchor.after(card);
  }
  const count = unsent().length;
  byId("comments").hidden = !count;
  byId("comment-count").textContent = `${count} unsent comment${count === 1 ? "" : "s"}`;
  byId("unsent").textContent = count ? `You have ${byId("comment-count").textContent} on this commit.` : "";
}

document.addEventListener("click", ({ target }) => {
  const row = target.matches(".line:is(.added, .removed, .same) > i") && target.parentElement;
  if (!(row || target.closest(".file-end button")) || !("commenting" in page)) return;
  const draft = { id: newKey(), head: page.head, file: pathOf(target.closest(".file")), text: "" };
  if (row) {
    const [oldLine, line, quote] = [...row.children].map((cell) => cell.textContent);
    Object.assign(draft, line ? { line: Number(line), quote } : { oldLine, removed: quote, quote });
  }
  change([...drafts.filter((other) => other.text.trim()), draft]);
  cards.get(draft.id).querySelector("textarea").focus();
});

document.addEventListener("send-comments", ({ detail: action }) => {
  const [sent, list] = [unsent(), document.createElement("ul")];
  for (const draft of sent) {
    const place = Object.assign(document.createElement("code"), { textContent: placeOf(draft) });
    list.appendChild(Object.assign(document.createElement("li"), { className: "prose" })).append(place, ` ${draft.text}`);
  }
  async function send(fields) {
    await perform(action, { ...fields, comments: sent.map(({ file, line, removed, text }) => ({ file, line, removed, text })) });
    change(drafts.filter((draft) => draft.text.trim() && !sent.some(({ id }) => id === draft.id)));
  }
  ask(action, send, list);
});

if (page.task) {
  document.addEventListener("updated", draw);
  addEventListener("storage", ({ key }) => isDraft(key, NAME) && ((drafts = readDraft(NAME) ?? []), draw()));
  draw();
}
