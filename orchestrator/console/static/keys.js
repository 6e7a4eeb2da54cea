// Keyboard shortcuts. A key presses whichever control names it in data-key.

const visible = (selector, within = document) =>
  [...within.querySelectorAll(selector)].filter((element) => element.checkVisibility?.() ?? true);

function move(by) {
  const stops = visible("[data-stop]");
  const at = stops.indexOf(document.activeElement.closest("[data-stop]"));
  stops[Math.min(Math.max(at + by, 0), stops.length - 1)]?.focus();
}

document.addEventListener("keydown", (event) => {
  const dialog = document.querySelector("dialog[open]");
  const modified = event.ctrlKey || event.metaKey;
  if (dialog && modified && event.key === "Enter") dialog.querySelector("form")?.requestSubmit();
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (dialog || isTyping || modified || event.altKey || event.key.length > 1) return;
  if (event.key === "j" || event.key === "k") return move(event.key === "j" ? 1 : -1);
  const named = `[data-key="${CSS.escape(event.key)}"]`;
  const selected = document.activeElement.closest(".finding");
  const control = visible(named, selected && event.key === "d" ? selected : document)[0];
  if (control && !event.repeat) {
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else control.click();
  }
});
