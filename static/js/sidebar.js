// The list of chats, its search, and the settings that live in cookies.

import { clearOutdatedProblem, showProblem } from "./dialogs.js";
import { morphChildren, parse } from "./morph.js";
import { coalesced, page, request } from "./server.js";

const TYPING_PAUSE_MILLISECONDS = 200;

const list = document.getElementById("chat-list");
const search = document.getElementById("search");
const inboxLink = document.getElementById("inbox-link");
const inbox = document.getElementById("inbox");
let shownSearch = "";
let wantsMore = false;

/** Load again as many chats as are shown, or the next page if the user asked for it. */
export const refreshList = coalesced(async () => {
  const q = search.elements.q.value.trim();
  const shown = q === shownSearch ? list.querySelectorAll(".chat-row:not([data-pinned])").length : 0;
  const offset = wantsMore ? shown : 0;
  wantsMore = false;
  const query = new URLSearchParams({ q, current: page.session, offset, limit: offset ? 0 : shown });
  const rows = parse((await request(`${search.action}?${query}`)).html);
  if (offset) appendPage(rows);
  else morphChildren(list, rows);
  shownSearch = q;
});

/** The count of what waits for this user's approval and, on the inbox's own pages, what they show. */
export const refreshInbox = coalesced(async () => {
  const { link, html } = await request(inbox ? location.pathname : inboxLink.dataset.url);
  morphChildren(inboxLink, parse(link));
  if (!inbox) return;
  clearOutdatedProblem();
  const form = inbox.querySelector("form");
  morphChildren(inbox, parse(html));
  if (form && !form.isConnected) inbox.querySelector("[tabindex]").focus(); // what has become of it is told at the top
});

export function hasInbox() {
  return Boolean(inbox ?? inboxLink.firstElementChild);
}

function appendPage(rows) {
  const more = list.querySelector(".more");
  const known = new Set([...list.children].filter((row) => row !== more).map((row) => row.dataset.key));
  const added = [...rows.children].filter((row) => row.dataset.key && !known.has(row.dataset.key));
  const hadFocus = more === document.activeElement;
  more?.remove();
  list.append(...added);
  if (hadFocus) added.find((row) => row.matches(".chat-row"))?.firstElementChild.focus();
}

list.addEventListener("click", (event) => {
  if (!event.target.closest(".more")) return;
  event.preventDefault();
  wantsMore = true;
  refreshList().catch(showProblem);
});

// A result in the open chat may load no new page, and on a phone the list would go on covering it.
list.addEventListener("click", ({ target }) => {
  if (target.closest(".chat-row > :first-child:not([data-dialog])")) list.closest(":popover-open")?.hidePopover();
});

let typing;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => refreshList().catch(showProblem), TYPING_PAUSE_MILLISECONDS);
});
search.addEventListener("submit", (event) => event.preventDefault());
if (search.elements.q.value) refreshList().catch(showProblem); // typed while this script loaded, or led here

function remember(name, value) {
  document.cookie = `${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

remember("timezone", Intl.DateTimeFormat().resolvedOptions().timeZone);

const theme = document.getElementById("theme");
for (const choice of theme.elements) choice.checked = choice.value === document.documentElement.dataset.theme;
theme.addEventListener("change", ({ target }) => {
  document.documentElement.dataset.theme = target.value;
  remember("theme", target.value);
});
