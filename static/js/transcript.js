// An open chat. Every change arrives the same way: fetch the latest messages, then follow a running reply's stream.

import { announce, clearOutdatedProblem, showProblem } from "./dialogs.js";
import { applyPatches } from "./markdown.js";
import { morph, morphChildren, parse } from "./morph.js";
import { Problem, backOff, coalesced, frames, request } from "./server.js";

const NEAR_END_PIXELS = 40;
const VERSIONS_SENT = 30; // a page of messages
const POLL_MILLISECONDS = 10_000;
const ANNOUNCED_CHARACTERS = 1000;

export class Transcript {
  #list = document.getElementById("messages");
  #earlier = document.getElementById("earlier");
  #later = document.getElementById("later");
  #before = Number(this.#later.dataset.before); // the first message that is not shown yet, as after a search; or 0
  #scroller;
  #stream = null; // the reply being followed, and the controller that ends that
  #failures = 0;

  constructor(scroller) {
    this.#scroller = scroller;
    this.scrolling = new Scrolling(scroller, this.#list);
    this.#earlier.addEventListener("click", (event) => {
      event.preventDefault();
      this.#loadEarlier().catch(showProblem);
    });
    this.#later.addEventListener("click", (event) => {
      if (!event.target.matches("a")) return;
      event.preventDefault();
      if (event.target.rel === "next") this.#loadLater();
      else this.goToLatest();
      this.#scroller.focus({ preventScroll: true });
      this.refresh().catch(showProblem);
    });
    document.getElementById("to-end").addEventListener("click", () => {
      this.goToLatest();
      this.refresh().catch(showProblem);
    });
    this.#list.addEventListener("toggle", closeWithFold, true);
    // No page is loaded from here on, so the buttons need not take the composer's text along.
    for (const button of document.querySelectorAll("[form=composer]")) button.setAttribute("form", "actions");
    // A browser has six connections for all of a site's tabs, so only a tab in view holds one.
    document.addEventListener("visibilitychange", () => document.hidden && this.#stream?.controller.abort());
    addEventListener("hashchange", () => this.#goToLinkedMessage().catch(showProblem));
    this.#goToLinkedMessage().catch(showProblem);
    this.#follow();
    setInterval(() => this.#lookForDecision(), POLL_MILLISECONDS);
  }

  refresh = coalesced(async () => {
    const shown = [...this.#list.children].slice(-VERSIONS_SENT);
    const query = new URLSearchParams(shown.map((message) => ["have", message.dataset.version]));
    const asked = this.#before;
    if (asked) query.set("before", asked);
    const answer = await request(`${this.#scroller.dataset.messages}?${query}`);
    const { title, tab_title, allowances, messages, has_more, before, later, budgets } = answer;
    if (asked === this.#before) this.#before = before;
    this.#later.hidden = !before;
    this.#later.dataset.later = later;
    document.title = tab_title + document.title.slice(document.title.lastIndexOf(" · "));
    document.getElementById("chat-title").textContent = title;
    morphChildren(document.getElementById("budgets"), parse(budgets));
    morphChildren(document.getElementById("allowances"), parse(allowances));
    this.#show(messages, has_more);
    clearOutdatedProblem(this.#list.lastElementChild?.dataset.status);
    this.#follow();
  });

  /** Takes effect with the next refresh. */
  goToLatest() {
    this.#before = 0;
    this.scrolling.toEnd();
  }

  /** For after a change at the chat's end, which a page further back would not show. */
  leaveEarlierPage() {
    if (this.#before) this.goToLatest();
  }

  /** Without Redis, the socket does not hear of an approver whose request went to another process. */
  #lookForDecision() {
    const waitsForOthers = this.#list.querySelector(":scope > [data-status=awaiting_approval]:not(:has([name=approve]))");
    if (waitsForOthers && !document.hidden) this.refresh().catch((problem) => this.#noteFailure(problem));
  }

  #loadLater() {
    this.#before = Number(this.#later.dataset.later);
    this.scrolling.stay();
  }

  #find(id) {
    return this.#list.querySelector(`:scope > [data-key="${id}"]`);
  }

  /** Messages form a tree, so all that is shown up to the first one's parent is still right. */
  #show(messages, hasMore) {
    let previous = this.#find(messages[0]?.parent);
    if (!previous) this.#earlier.hidden = !hasMore;
    const kept = new Set(messages.map(({ id }) => String(id)));
    const shown = [...this.#list.children];
    for (const old of shown.slice(shown.indexOf(previous) + 1)) if (!kept.has(old.dataset.key)) old.remove();
    for (const { id, html } of messages) {
      const message = this.#find(id);
      const model = html && parse(html).firstElementChild;
      if (message && model) this.#update(message, model);
      else if (model) this.#list.insertBefore(model, previous ? previous.nextSibling : this.#list.firstChild);
      previous = message ?? model;
    }
    const last = this.#list.lastElementChild;
    if (last && !shown.includes(last) && last.dataset.status !== "running") this.#announce(last);
  }

  #update(message, model) {
    const isRunning = model.dataset.status === "running";
    if (message === this.#stream?.reply) {
      if (isRunning) return;
      this.#stream = null;
    }
    const hasEnded = !isRunning && message.dataset.status !== model.dataset.status;
    morph(message, model);
    if (hasEnded) this.#announce(message);
  }

  #announce(reply) {
    const outcome = reply.querySelector(".outcome p")?.textContent ?? this.#scroller.dataset[reply.dataset.status];
    const text = [...reply.querySelectorAll(":is(.blocks, .steps) > .markdown")].map((block) => block.innerText).join(" ");
    announce(`${outcome} ${text.slice(0, ANNOUNCED_CHARACTERS)}`);
  }

  async #loadEarlier() {
    const first = this.#list.firstElementChild;
    const { messages, has_more } = await request(`${this.#scroller.dataset.messages}?before=${first.dataset.key}`);
    if (first !== this.#list.firstElementChild) return;
    this.scrolling.holding(first, () => {
      this.#list.prepend(...messages.map(({ html }) => parse(html).firstElementChild));
      this.#earlier.hidden = !has_more;
    });
    this.#scroller.focus({ preventScroll: true });
  }

  async #goToLinkedMessage() {
    const hit = location.hash.startsWith("#hit-") && document.getElementById(location.hash.slice(1));
    if (hit) return this.scrolling.show(hit);
    const id = Number(location.hash.match(/^#message-(\d+)$/)?.[1]);
    if (!id) return;
    history.replaceState(null, "", location.pathname);
    while (!this.#earlier.hidden && id < this.#list.firstElementChild.dataset.key) await this.#loadEarlier();
    if (this.#find(id)) this.scrolling.show(this.#find(id));
  }

  async #follow() {
    const reply = this.#list.lastElementChild;
    if (document.hidden || reply?.dataset.status !== "running" || reply === this.#stream?.reply) return;
    const stream = (this.#stream = { reply, controller: new AbortController() });
    const hasEnded = await this.#read(stream).catch((problem) => this.#noteFailure(problem));
    stream.controller.abort();
    if (this.#stream !== stream) return;
    if (!hasEnded) await backOff(this.#failures++);
    if (this.#stream !== stream) return;
    this.#stream = null;
    await this.#catchUp();
  }

  async #catchUp() {
    for (;;) {
      try {
        return await this.refresh();
      } catch (problem) {
        this.#noteFailure(problem);
        if (problem.status >= 400 && problem.status < 500) return;
        await backOff(this.#failures++);
      }
    }
  }

  /** A dropped connection mends itself, so only a refusal is worth a word. */
  #noteFailure(problem) {
    if (!(problem instanceof Problem) || (problem.status >= 400 && problem.status < 500)) showProblem(problem);
  }

  /** Resolves to whether the stream came to its proper end. */
  async #read(stream) {
    const blocks = stream.reply.querySelector(".blocks");
    let isFirst = true;
    for await (const frame of frames(this.#scroller.dataset.stream, stream.controller)) {
      if (this.#stream !== stream || frame.ended) return true;
      if (frame.message && String(frame.message) !== stream.reply.dataset.key) return true;
      if (!frame.edits) continue;
      // A stream starts from nothing. Its first frame holds all so far, most of which is already shown.
      const target = isFirst ? document.createElement("div") : blocks;
      for (const edit of frame.edits) applyEdit(target, edit);
      if (isFirst) morphChildren(blocks, target);
      announceQuestion(blocks);
      isFirst = false;
      this.#failures = 0;
    }
    return false;
  }
}

function applyEdit(blocks, { block, html, patches, keep }) {
  const shown = [...blocks.children].flatMap((child) => (child.matches(".steps") ? [...child.children] : child));
  const element = shown[block];
  if (keep !== undefined) for (const each of shown.slice(keep)) (each.matches(".fold") ? each.parentNode : each).remove();
  else if (patches) applyPatches(element.matches(".markdown") ? element : element.querySelector(".markdown"), patches);
  else if (element) morph(element, parse(html).firstElementChild);
  else appendBlock(blocks, parse(html).firstElementChild);
}

/** A fold shares an element with all that follows it, up to the next one. See conversations/pages/folds.py. */
function appendBlock(blocks, element) {
  if (element.matches(".fold")) {
    const steps = blocks.appendChild(document.createElement("div"));
    steps.className = "steps";
    steps.dataset.key = element.dataset.key;
  }
  (blocks.lastElementChild?.matches(".steps") ? blocks.lastElementChild : blocks).append(element);
}

/** A card that is open stays in view while its run folds by itself, but not when the reader folds it. */
function closeWithFold({ target }) {
  if (!target.matches(".fold:not([open])")) return;
  for (const card of target.parentNode.querySelectorAll("[data-folds] > [open], .reasoning[open]")) card.open = false;
}

const announced = new WeakSet();

function announceQuestion(blocks) {
  for (const form of blocks.querySelectorAll(".call > form")) {
    if (!announced.has(form)) announce(form.querySelector(".asked").textContent);
    announced.add(form);
  }
}

/** The view follows a growing chat only while the reader is at its end. */
class Scrolling {
  #button = document.getElementById("to-end");
  #scroller;
  #follows = true;
  #lastTop = 0;

  constructor(scroller, content) {
    this.#scroller = scroller;
    scroller.classList.add("scripted");
    scroller.addEventListener("scroll", () => this.#noteScroll());
    // A card that the reader opens stays where it is.
    scroller.addEventListener("click", ({ target }) => {
      if (target.closest(":is(.reply:not([aria-busy]) details, .fold):not([open]) > summary")) this.#follows = false;
    });
    const observer = new ResizeObserver(() => {
      this.#noteScroll(); // its event may still be on its way
      if (this.#follows) this.toEnd();
    });
    observer.observe(content);
    observer.observe(scroller);
    this.toEnd();
  }

  toEnd() {
    this.#follows = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
  }

  stay() {
    this.#follows = false;
  }

  show(element) {
    this.#follows = false;
    element.scrollIntoView();
  }

  /** Keep `element` where it is on the screen while `change` adds things above it. */
  holding(element, change) {
    const top = element.getBoundingClientRect().top;
    this.#follows = false;
    change();
    this.#scroller.scrollTop += element.getBoundingClientRect().top - top;
  }

  #noteScroll() {
    const { scrollHeight, clientHeight, scrollTop } = this.#scroller;
    const distance = scrollHeight - clientHeight - scrollTop;
    // Distance alone also grows with new text. Only a move upwards means that the reader has left the end.
    if (scrollTop < this.#lastTop && distance > 1) this.#follows = false;
    else if (distance < NEAR_END_PIXELS && (scrollTop > this.#lastTop || distance <= 1)) this.#follows = true;
    this.#lastTop = scrollTop;
    this.#button.hidden = this.#follows || distance < NEAR_END_PIXELS;
  }
}
