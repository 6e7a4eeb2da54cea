// Times are sent in UTC, and put into the reader's zone and words here.

const UNITS = [["d", 86400, 2], ["h", 3600, 1.5], ["min", 60, 1]];
const EVERY_MS = 5000;

function relative(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const [name, length] = UNITS.find(([, length, from]) => Math.abs(seconds) >= length * from) ?? [];
  if (!name) return seconds > 1 ? "within a minute" : "just now";
  const span = `${Math.round(Math.abs(seconds) / length)} ${name}`;
  return seconds > 0 ? `in ${span}` : `${span} ago`;
}

/** For what has yet to happen, however late it is. */
const due = (moment) => (moment - Date.now() > 1000 ? relative(moment) : "any moment now");

const formats = {
  today: new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" }),
  earlier: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" }),
  whole: new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" }),
};
const clock = (moment) => formats[moment.toDateString() === new Date().toDateString() ? "today" : "earlier"].format(moment);

export function spellTimes(region, selector = "time") {
  for (const time of region.querySelectorAll(selector)) {
    const moment = new Date(time.dateTime);
    const text = { relative, due, clock }[time.dataset.style](moment);
    if (time.textContent !== text) [time.textContent, time.title] = [text, formats.whole.format(moment)];
  }
}

setInterval(() => spellTimes(document, "time:not([data-style=clock])"), EVERY_MS);
