// Copying a share's link, or a code block of a shared chat.

import { copyText } from "./markdown.js";

const COPIED_MILLISECONDS = 1500;

document.addEventListener("click", async ({ target }) => {
  const link = target.closest("[data-copy]");
  if (link && (await copyText(link.dataset.copy))) link.textContent = link.dataset.copied;
  const code = target.closest(".code-copy");
  if (code && (await copyText(code.closest(".code-block").querySelector("code").textContent))) {
    code.classList.add("copied");
    setTimeout(() => code.classList.remove("copied"), COPIED_MILLISECONDS);
  }
});
