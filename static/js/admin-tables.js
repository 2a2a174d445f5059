// A table that is wider than its box scrolls inside it. Not every browser lets the keyboard reach such a box.
const watcher = new ResizeObserver((entries) => {
  for (const { target: box } of entries) {
    if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
    else box.removeAttribute("tabindex");
  }
});
for (const table of document.querySelectorAll("#content table")) watcher.observe(table.parentElement);
