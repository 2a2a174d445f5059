// Bringing the page up to date in place, so that selection, focus, typed values and opened cards survive.

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html.trim();
  return template.content;
}

/** Make `node` like `model`, which is used up. */
export function morph(node, model) {
  if (node.isEqualNode(model)) return;
  if (node.nodeName !== model.nodeName) node.replaceWith(model);
  else if (node instanceof CharacterData) setText(node, model.data);
  else {
    copyAttributes(node, model);
    morphChildren(node, model);
  }
}

/** Children pair up by their data-key, and those without one by their order. */
export function morphChildren(parent, model) {
  const wanted = [...model.childNodes];
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.children]) {
    if (keyOf(child) && keys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else if (keyOf(child)) child.remove();
  }
  let next = parent.firstChild;
  for (const child of wanted) {
    // Text gives way to a keyed element, since moving that would cost it its focus.
    if (keyed.has(keyOf(child))) while (next && !keyOf(next)) next = removeAndGoOn(next);
    const match = keyOf(child) ? keyed.get(keyOf(child)) : next && !keyOf(next) ? next : null;
    if (match && match === next) next = next.nextSibling;
    else parent.insertBefore(match ?? child, next);
    if (match) morph(match, child);
  }
  while (next) next = removeAndGoOn(next);
}

function keyOf(node) {
  return node.dataset?.key;
}

function removeAndGoOn(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function setText(node, text) {
  if (text.startsWith(node.data)) node.appendData(text.slice(node.length));
  else node.data = text;
}

function copyAttributes(element, model) {
  for (const name of new Set([...element.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === "open" || value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}
