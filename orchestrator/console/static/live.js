// Keeps the page current: when the daemon says that something changed, the page is fetched again,
// and each [data-live] region that differs is replaced.

import { loadLinesNear } from "./lines.js";
import { address, post } from "./requests.js";
import { spellTimes } from "./times.js";

const page = document.body.dataset;
const RECONNECT_MS = 3000;
const regions = (of) => [...of.querySelectorAll("[data-live]")];
const served = new Map(regions(document).map((region) => [region.id, region.outerHTML]));
const show = (id, shown) => (document.getElementById(id).hidden = !shown);
const asks = () => document.querySelector("[data-asks]") !== null;

/** Once a commit has been put up for a decision, no other takes its place unnoticed. */
let pinned = asks();
let stream, busy, again, noted, decisions = 0;

export function decided() {
  pinned = false;
  decisions += 1;
}

export async function refresh() {
  if (busy) return void (again = true);
  busy = true;
  try {
    const before = decisions;
    const headers = { "X-Diff": document.getElementById("diff")?.dataset.version ?? "" };
    const response = await fetch(location.href, { headers });
    if (response.status === 401) return location.reload();
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    // A page that was fetched before a decision would put the question that it answered back up.
    if (response.ok && before === decisions) take(fresh);
    show("offline", !response.ok);
  } catch {
    show("offline", true);
  } finally {
    busy = false;
    if (again) (again = false), refresh();
  }
}

function take(fresh) {
  const { head } = fresh.body.dataset;
  if (page.task) {
    const moved = head !== page.head && (pinned || document.querySelector("#asking[open]") !== null);
    show("moved", moved);
    if (moved) return void (pinned = true);
    page.head = head;
  }
  document.title = fresh.title;
  for (const region of regions(fresh)) {
    if (served.get(region.id) !== region.outerHTML) replace(document.getElementById(region.id), region);
  }
  pinned ||= asks();
  noteLook();
}

/** Keeps what the operator has unfolded, and their focus. */
function replace(old, region) {
  served.set(region.id, region.outerHTML);
  for (const details of old.querySelectorAll("details[id]:not(.file)")) {
    region.querySelector(`#${details.id}`)?.toggleAttribute("open", details.open);
  }
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  old.replaceWith(region);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  enliven(region);
}

function enliven(region) {
  spellTimes(region);
  loadLinesNear(region);
}

function noteLook() {
  if (!page.head || page.head === noted || document.hidden) return;
  noted = page.head;
  post(`tasks/${page.task}/seen`, { head: noted }).catch(() => (noted = null));
}

/** A browser allows a host six connections, so a hidden tab gives up its stream. */
function listen() {
  stream?.close();
  if (document.hidden || !page.stream) return;
  noteLook();
  stream = new EventSource(address(page.stream));
  stream.onmessage = refresh;
  stream.onerror = () => {
    refresh();
    if (stream.readyState === EventSource.CLOSED) setTimeout(listen, RECONNECT_MS);
  };
}

document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => stream?.close());
addEventListener("pageshow", ({ persisted }) => persisted && listen());
enliven(document.body);
listen();
