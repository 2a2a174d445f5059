// What the page tells or asks the user: problems, announcements for screen readers, dialogs and menus.

import { parse } from "./morph.js";
import { Problem } from "./server.js";

const MENU_MARGIN_PIXELS = 8;

const dialog = document.getElementById("dialog");
const banner = document.getElementById("problem");
const bannerHome = document.getElementById("composer")?.parentElement ?? banner.parentElement;

export function showProblem(problem) {
  if (!(problem instanceof Problem)) throw problem;
  if (dialog.querySelector("[data-menu]")) closeDialog();
  if (dialog.open) dialog.querySelector(".row").before(banner);
  banner.hidden = false;
  banner.querySelector("span").textContent = problem.message;
  // Logging in must not take an open dialog's text away.
  Object.assign(banner.querySelector("a"), { hidden: problem.status !== 401, target: dialog.open ? "_blank" : "" });
}

export function clearProblem() {
  banner.hidden = true;
  bannerHome.prepend(banner);
}

export function announce(text) {
  const paragraph = Object.assign(document.createElement("p"), { textContent: text });
  document.getElementById("announcer").replaceChildren(paragraph);
}

export function openDialog(html, opener) {
  const anchor = opener.getBoundingClientRect();
  clearProblem();
  dialog.close();
  dialog.replaceChildren(parse(html));
  dialog.removeAttribute("style");
  // A stray click beside the dialog must not throw typed text away.
  dialog.setAttribute("closedby", dialog.querySelector("textarea") ? "closerequest" : "any");
  dialog.showModal();
  if (dialog.querySelector("[data-menu]")) placeMenu(anchor);
  const field = dialog.querySelector(":is(input, textarea)[autofocus]");
  field?.setSelectionRange(field.matches("input") ? 0 : field.value.length, field.value.length);
}

export function closeDialog() {
  dialog.close();
}

function placeMenu(anchor) {
  const fit = (wanted, size, room) => `${Math.min(wanted, room - size - MENU_MARGIN_PIXELS)}px`;
  dialog.style.left = fit(anchor.left, dialog.offsetWidth, innerWidth);
  dialog.style.top = fit(anchor.bottom, dialog.offsetHeight, innerHeight);
}

clearProblem();
banner.querySelector("button").addEventListener("click", clearProblem);
dialog.addEventListener("close", () => dialog.contains(banner) && clearProblem());
dialog.addEventListener("click", (event) => {
  if (event.target.closest("[data-cancel]")) event.preventDefault();
  // Safari does not know `closedby`, and a phone has no Escape key.
  const isBesideMenu = event.target === dialog && dialog.querySelector("[data-menu]");
  if (isBesideMenu || event.target.closest("[data-cancel], [download]")) closeDialog();
});
