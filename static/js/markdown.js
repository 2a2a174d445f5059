// The browser's half of conversations/markdown: patches for live replies, and copying.

/** Apply patches from one MarkdownStream, in order, to a container that started empty and holds nothing else. */
export function applyPatches(container, patches) {
  for (const patch of patches) {
    if ("replace" in patch) {
      container.children[patch.replace].outerHTML = patch.html;
      continue;
    }
    let element = container;
    for (let step = 0; step < patch.depth; step++) element = element.lastChild;
    if (patch.remove) removeChildren(element, patch.remove);
    else if (patch.cut) cutText(element.lastChild, patch.cut);
    else if (patch.text) appendText(element, patch.text);
    else element.insertAdjacentHTML("beforeend", patch.html);
  }
}

function removeChildren(element, count) {
  for (let removed = 0; removed < count; removed++) element.lastChild.remove();
}

function cutText(node, length) {
  if (length === node.length) node.remove();
  else node.deleteData(node.length - length, length);
}

// Growing the node in place keeps a selection in it, and keeps the nodes as the server counts them.
function appendText(element, text) {
  if (element.lastChild instanceof Text) element.lastChild.appendData(text);
  else element.append(text);
}

/** Resolves to whether the text reached the clipboard. Call it from a click or a key press. */
export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return copyByCommand(text); // plain-http origins have no navigator.clipboard
  }
}

function copyByCommand(text) {
  const focused = document.activeElement;
  const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
  Object.assign(field.style, { position: "fixed", top: "0", opacity: "0" });
  (focused?.closest("dialog") ?? document.body).append(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  focused?.focus({ preventScroll: true });
  return copied;
}
