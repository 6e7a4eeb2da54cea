// Keeps the page current. When the daemon says that something changed, the page is fetched again, and each
// [data-live] region is brought up to date. Those that are also [data-pinned] belong to the commit on screen.

import { loadLinesNear } from "./lines.js";
import { morph } from "./morph.js";
import { PAGE_HEADERS, post, say } from "./requests.js";
import { spellTimes } from "./times.js";

const page = document.body.dataset;
const RECONNECT_MS = 3000;
const SILENCE_MS = 12000; // Three of the daemon's heartbeats.
const FETCH_MS = 30000;
const regions = (of) => [...of.querySelectorAll("[data-live]")];
const served = new Map(regions(document).map((region) => [region.id, region.outerHTML]));
const show = (id, shown) => (document.getElementById(id).hidden = !shown);
const asks = () => document.querySelector("[data-asks]") !== null;
const isWriting = () => document.querySelector("#asking[open], .draft:focus-within") !== null;

/** Once a commit has been put up for a decision, no other takes its place unnoticed. */
let pinned = asks();
let stream, watchdog, version, busy, again, decisions = 0;

/** After an answer that asks for another commit, the page follows the task until the next question. */
export function follow() {
  pinned = "moved" in page;
  decisions += 1;
}

export async function refresh() {
  if (busy) return void (again = true);
  busy = true;
  try {
    const before = decisions;
    const headers = { ...PAGE_HEADERS, "X-Diff": document.getElementById("diff")?.dataset.version ?? "" };
    const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(FETCH_MS) });
    const text = await response.text();
    // A page that was fetched before a decision would put the question that it answered back up.
    if (response.ok && before === decisions) take(new DOMParser().parseFromString(text, "text/html"));
    const isRefused = !response.ok && response.status !== 401;
    if (isRefused) refused(JSON.parse(text).error); // It throws for a proxy's own error page.
    show("refused", isRefused);
    show("signed-out", response.status === 401);
    show("offline", false);
  } catch {
    lost();
  }
  if (page.pace) await new Promise((resolve) => setTimeout(resolve, page.pace));
  busy = false;
  if (again) (again = false), refresh();
}

function refused({ message }) {
  version = undefined;
  const reason = document.getElementById("refusal");
  if (reason.dataset.said !== message) say(reason, (reason.dataset.said = message)); // Each change is read aloud.
}

function lost() {
  version = undefined;
  show("refused", false);
  show("offline", true);
}

function take(fresh) {
  const { head } = fresh.body.dataset;
  const moved = head !== page.head && (pinned || isWriting());
  if (page.task) {
    show("moved", moved);
    document.body.toggleAttribute("data-moved", moved);
    if (!moved) page.head = head;
  }
  document.title = fresh.title;
  const focused = document.activeElement;
  for (const region of regions(fresh)) {
    const old = document.getElementById(region.id);
    if (served.get(region.id) === region.outerHTML || (moved && "pinned" in region.dataset)) continue;
    served.set(region.id, region.outerHTML);
    morph(old, region);
    enliven(old);
  }
  if (document.activeElement === document.body) focused.focus({ preventScroll: true }); // Its row was moved.
  pinned ||= moved || asks();
  document.dispatchEvent(new Event("updated"));
}

function enliven(region) {
  spellTimes(region);
  loadLinesNear(region);
}

/** For when the page is opened or answered. A commit that only came by while the page was open is not counted. */
export async function noteLook() {
  const address = document.querySelector("[data-seen]")?.dataset.seen;
  if (address) await post(address, { head: page.head }).catch(() => {});
}

function expectHeartbeat() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => (lost(), listen()), SILENCE_MS);
}

function hangUp() {
  stream?.close();
  clearTimeout(watchdog);
}

/** A browser allows a host six connections, so a hidden tab gives up its stream. */
function listen() {
  hangUp();
  if (document.hidden) return;
  expectHeartbeat();
  stream = new EventSource(page.stream);
  stream.onmessage = ({ data }) => {
    expectHeartbeat();
    if (data !== version) (version = data), refresh();
  };
  stream.onerror = () => {
    hangUp();
    refresh();
    watchdog = setTimeout(listen, RECONNECT_MS);
  };
}

document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", hangUp);
addEventListener("pageshow", ({ persisted }) => persisted && listen());
if (document.hidden) document.addEventListener("visibilitychange", noteLook, { once: true });
else noteLook();
enliven(document.body);
listen();
