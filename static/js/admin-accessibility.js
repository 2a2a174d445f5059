// What Django's markup lacks for keyboards and screen readers.

// A table that is wider than its box scrolls inside it. Not every browser lets the keyboard reach such a box.
const watcher = new ResizeObserver((entries) => {
  for (const { target: box } of entries) {
    if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
    else box.removeAttribute("tabindex");
  }
});
for (const table of document.querySelectorAll("#content table")) watcher.observe(table.parentElement);

// The words beside the two halves of a date and time are not labels.
for (const half of document.querySelectorAll(".datetime input")) {
  const field = half.closest(".flex-container")?.querySelector("label")?.textContent ?? "";
  half.ariaLabel = `${field} ${half.previousSibling.textContent.trim()}`;
}
