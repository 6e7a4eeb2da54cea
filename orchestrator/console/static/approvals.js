// Approving several changes from the inbox. A box's id holds its commit, so a newer commit comes unticked.

import { tell } from "./actions.js";
import { ask } from "./dialogs.js";
import { refresh } from "./live.js";
import { post } from "./requests.js";

const boxes = () => [...document.querySelectorAll("input.pick")];

document.addEventListener("approve-several", ({ detail: action }) => {
  if (!boxes().some((box) => box.checked)) for (const box of boxes()) box.checked = true;
  let waiting = boxes().filter((box) => box.checked).map((box) => ({ ...box.dataset }));
  const list = document.createElement("ul");
  list.append(...waiting.map(({ what }) => Object.assign(document.createElement("li"), { textContent: what })));

  // One after another, since that is the order in which they merge.
  async function approve() {
    const refused = [];
    for (const change of waiting) {
      await post(change.post, JSON.parse(change.body)).catch(({ message }) => refused.push({ ...change, message }));
    }
    const outcome = `Approved ${waiting.length - refused.length} of ${waiting.length}.`;
    waiting = refused;
    refresh();
    if (refused.length) throw new Error([outcome, ...refused.map(({ what, message }) => `${what}: ${message}`)].join("\n"));
    tell(outcome);
  }
  ask(action, approve, list);
});
