// The pages work as plain forms and links. This sends them in the background and keeps the page current.

import { Composer, DialogDraft, forgetDrafts, submitOnEnter } from "./composer.js";
import { announce, clearProblem, closeDialog, openDialog, showProblem } from "./dialogs.js";
import { copyText } from "./markdown.js";
import { Problem, listen, newKey, page, request } from "./server.js";
import { hasInbox, refreshInbox, refreshList } from "./sidebar.js";
import { Transcript } from "./transcript.js";

const COPIED_MILLISECONDS = 1500;
const CHANGES_BRANCH = /\/(edit|regenerate|switch)$/;

const scroller = document.getElementById("transcript");
const transcript = scroller && new Transcript(scroller);
const composerForm = document.getElementById("composer");
const composer = composerForm && new Composer(composerForm, sendMessage);
const dialogDraft = new DialogDraft(document.getElementById("dialog"));
const submitting = new Set();
const unansweredKeys = new Map(); // an action that may or may not have arrived, to the key that it was sent with
let isLeaving = false;

async function sendMessage(url, body, key) {
  transcript?.leaveEarlierPage();
  const answer = await request(url, { method: "POST", body, key }).catch((problem) => {
    catchUpAfter(problem);
    throw problem;
  });
  transcript?.scrolling.toEnd();
  return () => show(answer);
}

async function show(answer, control) {
  if (answer.dialog) return openDialog(answer.dialog, control);
  if (answer.location) return location.assign(answer.location);
  clearProblem();
  closeDialog();
  if (answer.file) composer?.updateFile(answer.file);
  if (answer.deleted && isOpen(answer.deleted)) return leaveDeletedChat();
  await Promise.all([transcript?.refresh(), refreshList(), !transcript && hasInbox() && refreshInbox()]);
}

/** What was being typed goes along to a new chat. */
function leaveDeletedChat() {
  if (isLeaving) return;
  isLeaving = true;
  const agent = composer?.moveToNewChat(dialogDraft.takeMessage());
  location.replace(agent ? `${page.home}?${new URLSearchParams({ agent })}` : page.home);
}

function isOpen(sessionId) {
  return String(sessionId) === page.session;
}

async function submitInBackground(form, button) {
  const url = button?.getAttribute("formaction") ?? form.action;
  const place = placeOf(button);
  // A second click does nothing, but another button of the shared form still works. A dialog that was opened again,
  // or a button whose reply has changed, stands for a new action.
  const version = button?.closest(".message")?.dataset.version;
  const action = [url, button?.value, form.elements.repeat_key?.value, version].join(" ");
  if (submitting.has(action)) return;
  submitting.add(action);
  const key = unansweredKeys.get(action) ?? newKey();
  unansweredKeys.set(action, key);
  try {
    const answer = await request(url, { method: "POST", body: new FormData(form, button), key });
    unansweredKeys.delete(action);
    if (!answer.dialog) dialogDraft.noteSent(form);
    if (!answer.dialog && CHANGES_BRANCH.test(url)) transcript?.leaveEarlierPage();
    await show(answer, button ?? form);
    if (!document.activeElement.checkVisibility() || document.activeElement === document.body) refocus(place, button);
  } catch (problem) {
    showProblem(problem);
    catchUpAfter(problem);
  } finally {
    submitting.delete(action);
  }
}

/** These refusals mean that the page is out of date. */
function catchUpAfter(problem) {
  if (problem.status === 404 || problem.status === 409) catchUp(false);
}

/** The message before the one that holds `button`, which outlasts a change of branch. */
function placeOf(button) {
  const message = button?.closest(".branches")?.closest(".message");
  return message && { after: message.previousElementSibling };
}

/** The control that had the focus is gone. Keyboard users go on from its successor, or from the composer. */
function refocus(place, button) {
  const message = place && (place.after?.nextElementSibling ?? scroller.querySelector(".message"));
  const arrows = [...(message?.querySelectorAll(".branches button:enabled") ?? [])];
  const arrow = arrows.find((each) => each.name === button.name) ?? arrows[0];
  // Its heading, not its button, or a second Enter would approve a call that nobody has read.
  const nextCall = scroller?.querySelector(".call:has([name=approve]) summary");
  if (arrow) arrow.focus();
  else if (nextCall) nextCall.focus();
  else composer?.focus();
}

async function copy(button) {
  const text = button.dataset.copy ?? button.closest(".code-block").querySelector("code").textContent;
  if (!(await copyText(text))) return;
  announce(page.copied);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), COPIED_MILLISECONDS);
}

/** Nobody asked for this request, and the next event brings another. */
function ignore(problem) {
  if (!(problem instanceof Problem)) throw problem;
}

function catchUp(withList) {
  transcript?.refresh().catch((problem) => (problem.status === 404 ? leaveDeletedChat() : ignore(problem)));
  if (withList) refreshList().catch(ignore);
  if (hasInbox() && (withList || !transcript)) refreshInbox().catch(ignore);
}

document.addEventListener("submit", (event) => {
  if (event.target.id === "logout") forgetDrafts();
  if (!event.target.matches("[data-action]") || event.submitter?.matches("[data-leaves]")) return;
  event.preventDefault();
  submitInBackground(event.target, event.submitter);
});

document.addEventListener("click", (event) => {
  // By a double click's second half, Send may have become Stop, and Approve that of the next call.
  if (event.detail > 1 && event.target.closest("button:not(.branches *)")?.form) event.preventDefault();
  const control = event.target.closest("[data-copy], .code-copy, a[data-dialog]");
  if (control?.matches("[data-copy], .code-copy")) copy(control);
  else if (control) {
    event.preventDefault();
    request(control.href).then(
      (answer) => show(answer, control),
      (problem) => {
        showProblem(problem);
        catchUpAfter(problem);
      },
    );
  }
});

composerForm?.querySelector(".pick-prompt")?.addEventListener("click", (event) => {
  event.preventDefault();
  import("./prompts.js").then(
    ({ pickPrompt }) => pickPrompt(),
    () => showProblem(new Problem(page.failed)), // a browser does not try a failed module again until a reload
  );
});

document.addEventListener("keydown", submitOnEnter);

// Events can be lost, and a sleeping device hears none.
document.addEventListener("visibilitychange", () => document.hidden || catchUp(true));

listen(
  (isFirst) => catchUp(!isFirst),
  ({ type, session_id }) => {
    if (type === "approvals_changed") return refreshInbox().catch(ignore);
    if (isOpen(session_id) && type === "session_deleted") return leaveDeletedChat();
    if (isOpen(session_id)) transcript.refresh().catch(ignore);
    if (!document.hidden) refreshList().catch(ignore);
  },
);
