// Fetches the blocks of a long diff as they near the screen.

import { address } from "./requests.js";

const RETRY_MS = 3000;
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => load(entry.target)),
  { rootMargin: "1500px 0px" },
);

async function load(block) {
  watcher.unobserve(block);
  const { lines } = block.closest("[data-lines]").dataset;
  const response = await fetch(address(`${lines}&${block.dataset.part}`)).catch(() => null);
  block.classList.toggle("failed", !response?.ok);
  if (!response?.ok) return void setTimeout(() => watcher.observe(block), RETRY_MS);
  block.replaceChildren(...new DOMParser().parseFromString(await response.text(), "text/html").body.children);
  block.classList.add("fetched");
  delete block.dataset.part;
}

export function loadLinesNear(region) {
  for (const block of region.querySelectorAll(".block[data-part]")) {
    block.style.setProperty("--size", block.dataset.size);
    watcher.observe(block);
  }
}
