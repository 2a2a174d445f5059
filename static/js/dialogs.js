// What the page tells or asks the user: problems, announcements for screen readers, dialogs and menus.

import { parse } from "./morph.js";
import { Problem } from "./server.js";

const MENU_MARGIN_PIXELS = 8;

const dialog = document.getElementById("dialog");
const banner = document.getElementById("problem");
const bannerHome = document.getElementById("composer")?.parentElement ?? banner.parentElement;
let shownProblem = null;

export function showProblem(problem) {
  if (!(problem instanceof Problem)) throw problem;
  if (dialog.querySelector("[data-menu]")) closeDialog();
  if (dialog.open) dialog.querySelector(".row").before(banner);
  banner.hidden = false;
  banner.querySelector("span").textContent = problem.message;
  shownProblem = problem;
  const login = banner.querySelector("a");
  login.hidden = problem.status !== 401;
  login.search = new URLSearchParams({ next: location.pathname + location.search });
  // Logging in must not take an open dialog, a tool's question or an approver's comment away.
  login.target = dialog.open || document.querySelector(".call > form, #inbox form") ? "_blank" : "";
}

export function clearProblem() {
  shownProblem = null;
  banner.hidden = true;
  bannerHome.prepend(banner);
}

/** The server has just answered, and has said that the chat's latest reply has `replyStatus`. */
export function clearOutdatedProblem(replyStatus) {
  if (!shownProblem) return;
  const { status, whileReplyIs } = shownProblem;
  if (status === 401 || (whileReplyIs && whileReplyIs !== replyStatus)) clearProblem();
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
  dialog.dispatchEvent(new Event("opened"));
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
  if (isBesideMenu || event.target.closest("[data-cancel], [data-closes]")) closeDialog();
});
