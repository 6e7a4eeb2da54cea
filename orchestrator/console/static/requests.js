// Talking to the daemon.

export const address = (path) => new URL(document.body.dataset.root + path, location.href);

/** Resolves to the reply's document, or rejects with words for the operator. */
export async function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(path), options).catch(() => {
    throw new Error("The daemon does not answer. Is `agent-flow serve` running?");
  });
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.error?.message ?? `The request failed with status ${response.status}.`);
  return reply;
}

/** Runs `send` on each submit. A refusal is shown in the form, which keeps what was typed. */
export function onSubmit(form, send) {
  const [problem, button] = [form.querySelector(".problem"), form.querySelector("button:not([type=button])")];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    [button.disabled, problem.textContent] = [true, ""];
    await send(form.elements).catch((error) => (problem.textContent = error.message));
    button.disabled = false;
  });
}
