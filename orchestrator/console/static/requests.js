// Talking to the daemon. Every address comes from the page, where the server has made it.

const PATIENCE_MS = 30000;
export const PAGE_HEADERS = { "X-Console": "1", "X-Repository": document.body.dataset.repository ?? "" };

/** Resolves to the reply's document, or rejects with words for the operator. */
export async function post(address, body) {
  const headers = { "Content-Type": "application/json", ...PAGE_HEADERS };
  const options = { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(address, options).catch(() => {
    throw new Error("The daemon did not answer, so this may or may not have been done.");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.status === 401 && "drafts" in document.body.dataset) {
    throw new Error("Your session has ended. Reload the page to sign in again. What you typed is kept.");
  }
  if (!response.ok) throw new Error(reply.error?.message ?? `The request failed with status ${response.status}.`);
  return reply;
}

/** Sets an element's text, with what is in backticks as code. */
export function say(element, text = "") {
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  element.replaceChildren(...text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? code(part) : part)).filter(Boolean));
}

/** Runs `send` on each submit. A refusal is shown in the form, which keeps what was typed. */
export function onSubmit(form, send) {
  const [problem, button] = [form.querySelector(".problem"), form.querySelector("button:not([type=button])")];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    button.disabled = true;
    say(problem);
    await send(form.elements).catch((error) => say(problem, error.message));
    button.disabled = false;
  });
}
