// Fetches the blocks of a long diff as they near the screen.

const RETRY_MS = 3000;
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => load(entry.target)),
  { rootMargin: "1500px 0px" },
);

async function load(block) {
  watcher.unobserve(block);
  const response = await fetch(block.dataset.source).catch(() => null);
  block.classList.toggle("failed", !response?.ok);
  if (!response?.ok) return void setTimeout(() => watcher.observe(block), RETRY_MS);
  block.replaceChildren(...new DOMParser().parseFromString(await response.text(), "text/html").body.children);
  block.classList.add("fetched");
  document.dispatchEvent(new Event("updated"));
}

export function loadLinesNear(region) {
  for (const block of region.querySelectorAll(".block[data-source]:not(.fetched)")) {
    block.style.setProperty("--size", block.dataset.size);
    watcher.observe(block);
  }
}
