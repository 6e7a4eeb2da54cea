// Makes an element like a newer copy of itself by changing only what differs, so that focus, selection,
// scroll positions and ticked boxes stay. Elements marked data-own were added by a script, and are left alone.

const isOwn = (node) => node.dataset?.own !== undefined;
/** A button's request is a part of this, so that one which has the focus never turns into another. */
const identity = ({ nodeName, id, dateTime, dataset }) => [nodeName, id || dateTime || [dataset?.source, dataset?.post, dataset?.body]].join();

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // Their identity says all that they hold, and scripts may have filled them in.
  if (old.dataset.source || old.dateTime) return;
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
}

function copyAttributes(old, fresh) {
  const isFolding = (name) => name === "open";
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && !isFolding(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value && !isFolding(name)) old.setAttribute(name, value);
}

function morphChildren(old, fresh) {
  const spare = Map.groupBy([...old.childNodes].filter((node) => !isOwn(node)).reverse(), identity);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(identity(node))?.pop(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  // Text is never worth moving an element for, since a move would take its focus and scroll position.
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    const isInTheWay = (other) => other && other !== kept && (isOwn(other) || (kept?.tagName && !other.tagName));
    while (isInTheWay(next)) next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept) morph(kept, node);
  }
}
