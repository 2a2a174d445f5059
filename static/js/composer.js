// Writing: the composer with its keys and attachments, and drafts that are kept until the server has taken them.

import { clearProblem, showProblem } from "./dialogs.js";
import { Problem, newKey, page, request } from "./server.js";

const DRAFTS = "draft:";
const OWN_DRAFTS = `${DRAFTS}${page.user}:`;
const ROLL_CALL_MILLISECONDS = 1000;
const RESERVED_MILLISECONDS = 60_000;
const IME_KEY_CODE = 229; // Safari ends a composition before the key press that confirmed it

/** Enter submits a textarea's form. On a touch screen it breaks the line, since there is no Shift+Enter. */
export function submitOnEnter(event) {
  if (event.key !== "Enter" || !event.target.matches("textarea:is([name=content], [data-enter-submits])")) return;
  if (event.shiftKey || event.isComposing || event.keyCode === IME_KEY_CODE) return;
  if (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

/** Remove every draft in this browser, but for those whose key starts with `spared`. */
export function forgetDrafts(spared) {
  withStorage((storage) => {
    for (const key of Object.keys(storage)) {
      if (key.startsWith(DRAFTS) && !(spared && key.startsWith(spared))) storage.removeItem(key);
    }
  });
}

function withStorage(use, kind = "localStorage") {
  try {
    return use(window[kind]);
  } catch {
    return null; // it is switched off or full
  }
}

forgetDrafts(OWN_DRAFTS);

function read(name) {
  return withStorage((storage) => JSON.parse(storage.getItem(name)));
}

/** Without a `draft`, remove it. */
function write(name, draft) {
  withStorage((storage) => (draft ? storage.setItem(name, JSON.stringify(draft)) : storage.removeItem(name)));
}

/** One tab's draft for one place. It is held while its page is open, and then goes to the next page opened there. */
class Draft {
  #place;
  #name;
  #content = null;

  constructor(place) {
    this.#place = `${OWN_DRAFTS}${place}`;
    this.#name = `${this.#place}:${newKey()}`;
    addEventListener("pagehide", () => this.release());
    addEventListener("storage", ({ key, newValue }) => {
      // Another page's roll call. A removal is not answered, since it may be a logout.
      if (key === this.#name && this.#content && newValue && !JSON.parse(newValue).isHeld) this.save(this.#content);
    });
  }

  save(content) {
    this.#content = content;
    write(this.#name, content && { ...content, isHeld: true });
    withStorage((storage) => content && storage.setItem(this.#place, this.#name), "sessionStorage");
  }

  release() {
    this.#content = null;
    release(this.#name);
  }

  /** Take over a draft that no page holds, by preference the one last typed in this tab. */
  adopt() {
    const own = withStorage((storage) => storage.getItem(this.#place), "sessionStorage");
    const free = this.#names().filter((name) => isFree(read(name), name === own));
    const name = free.includes(own) ? own : free[0];
    const content = name && read(name);
    if (!content) return null;
    write(name, null);
    this.save(content);
    return content;
  }

  /** A tab that crashed has released nothing. This releases all, and gives open pages time to hold theirs again. */
  async callRoll() {
    for (const name of this.#names()) if (name !== this.#name) release(name);
    await new Promise((resolve) => setTimeout(resolve, ROLL_CALL_MILLISECONDS));
  }

  #names() {
    const names = withStorage(Object.keys) ?? [];
    return names.filter((name) => `${name}:`.startsWith(`${this.#place}:`));
  }
}

function isFree(draft, isOwn) {
  // All tabs of a deleted chat go to a new one at once, and its text must turn up in the tab that had it.
  const isReserved = Date.now() < draft?.movedAt + RESERVED_MILLISECONDS;
  return !draft?.isHeld && (isOwn || !isReserved);
}

function release(name) {
  const draft = read(name);
  if (draft) write(name, { ...draft, isHeld: false });
}

/** What is typed in a dialog comes back when that is opened again, unless it was sent or cancelled. */
export class DialogDraft {
  #dialog;
  #field = null;
  #draft = null;

  constructor(dialog) {
    this.#dialog = dialog;
    dialog.addEventListener("opened", () => this.#restore());
    dialog.addEventListener("input", () => this.#draft?.save({ text: this.#field.value }));
    dialog.addEventListener("click", ({ target }) => target.closest("[data-cancel]") && this.#forget());
    dialog.addEventListener("close", () => dialog.open || this.#draft?.release());
  }

  noteSent(form) {
    if (form === this.#field?.form) this.#forget();
  }

  /** The text of an edit in progress, if there is one. */
  takeMessage() {
    const field = this.#field;
    if (!this.#dialog.open || field?.name !== "content" || field.value === field.defaultValue) return "";
    this.#forget();
    return field.value;
  }

  #restore() {
    this.#draft?.release();
    this.#field = this.#dialog.querySelector(":is(input, textarea)[autofocus]");
    this.#draft = this.#field && new Draft(this.#field.form.getAttribute("action"));
    const content = this.#draft?.adopt();
    if (content) this.#field.value = content.text;
  }

  #forget() {
    this.#draft?.save(null);
  }
}

export class Composer {
  #form;
  #text;
  #draft = new Draft(page.session);
  #key = null; // of a try at sending that may have arrived
  #movedAt; // when it left a deleted chat
  #files = new Map(); // a chip, to its file. That has an id once it is uploaded
  #missedFiles = []; // those that an expired login turned away, to be named after the next one
  #uploads = new Set();
  #lastUpload = null;

  /** `submit` posts a form's data under a key, and resolves to a function that shows the outcome. */
  constructor(form, submit) {
    this.#form = form;
    this.#text = form.elements.content;
    this.#restore();
    this.#acceptFiles();
    this.#text.addEventListener("input", () => {
      if (!this.#text.value) this.#key = null; // the same words typed afresh are a new message
      this.#save();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#send(submit, event.submitter?.name === "prompt" ? event.submitter : null);
    });
    if (!page.session) this.#followChosenAgent();
    this.focus();
  }

  focus() {
    if (!matchMedia("(pointer: coarse)").matches) this.#text.focus({ preventScroll: true });
  }

  /** Show a file as it has been read again, if it is one of these. */
  updateFile(file) {
    for (const [chip, { id }] of this.#files) if (id === file.id) this.#complete(chip, file);
    this.#save();
  }

  /** Make this, and `editedText`, the draft of a new chat. Returns the agent's slug, unless there is nothing to keep. */
  moveToNewChat(editedText) {
    this.#text.value = [editedText, this.#text.value].filter(Boolean).join("\n\n");
    if (this.#isEmpty()) return null;
    this.#draft.save(null);
    this.#draft = new Draft("");
    this.#movedAt = Date.now();
    this.#save();
    return this.#form.elements.agent.value;
  }

  #isEmpty() {
    return !this.#text.value.trim() && !this.#files.size;
  }

  /** A suggested `prompt` is sent with the files, and leaves the typed text where it is. */
  async #send(submit, prompt) {
    if (this.#form.hasAttribute("aria-busy") || (!prompt && this.#isEmpty())) return;
    this.#form.setAttribute("aria-busy", "true");
    try {
      // A message never goes without a file that was meant to go with it.
      while (this.#uploads.size) if ((await Promise.all(this.#uploads)).includes(false)) return;
      const [text, files] = [prompt ? "" : this.#text.value, new Map(this.#files)];
      const data = new FormData(this.#form, prompt);
      data.set("content", text);
      data.delete("files");
      for (const file of files.values()) data.append("attachments", file.id);
      // The key is saved with the draft, so that a second try is known as one even after a reload.
      const key = (this.#key ??= newKey());
      if (!this.#isEmpty()) this.#save();
      const showOutcome = await submit(this.#form.action, data, key);
      this.#key = null;
      this.#missedFiles = [];
      if (this.#text.value.startsWith(text)) this.#text.value = this.#text.value.slice(text.length);
      for (const chip of files.keys()) this.#drop(chip);
      this.#save();
      this.focus();
      showOutcome().catch(showProblem);
      if (prompt) this.#key = key; // a second click before the new chat has loaded is still the same request
    } catch (problem) {
      showProblem(problem);
    } finally {
      this.#form.removeAttribute("aria-busy");
    }
  }

  async #restore() {
    this.#show(this.#draft.adopt());
    if (!this.#isEmpty()) return;
    await this.#draft.callRoll();
    if (this.#isEmpty() && !this.#form.hasAttribute("aria-busy")) this.#show(this.#draft.adopt());
  }

  #show(draft) {
    if (draft) {
      // Something may have been typed while this script was loading.
      if (!this.#text.value.startsWith(draft.text)) this.#text.value = draft.text + this.#text.value;
      this.#key = draft.key;
      const problems = draft.movedAt ? [this.#form.dataset.chatDeleted] : [];
      for (const file of draft.files) {
        if (file.id) this.#complete(this.#addChip(file.name), file);
        else problems.push(this.#notUploaded(file));
      }
      if (problems.length) showProblem(new Problem(problems.join("\n")));
    }
    this.#save();
  }

  #save() {
    const files = [...this.#files.values(), ...this.#missedFiles];
    if (this.#text.value || files.length) {
      this.#draft.save({ text: this.#text.value, files, key: this.#key, movedAt: this.#movedAt });
    } else this.#draft.save(null);
    this.#fitHeight();
  }

  /** The address names the agent, so that a reload or a login comes back to it. */
  #followChosenAgent() {
    const follow = () => {
      const { value, dataset } = document.querySelector(".agent :checked");
      this.#text.placeholder = this.#text.ariaLabel = dataset.prompt;
      return value;
    };
    follow();
    document.querySelector(".agents").addEventListener("change", () => {
      history.replaceState(null, "", `?${new URLSearchParams({ agent: follow() })}`);
    });
  }

  #fitHeight() {
    if (CSS.supports("field-sizing", "content")) return;
    this.#text.style.height = "auto";
    this.#text.style.height = `${this.#text.scrollHeight}px`;
  }

  #acceptFiles() {
    const picker = this.#form.elements.files;
    const takeChosen = () => {
      this.#attach([...picker.files]);
      picker.value = "";
    };
    picker.addEventListener("change", takeChosen);
    if (picker.files.length) takeChosen(); // chosen while this script was loading
    this.#text.addEventListener("paste", (event) => {
      // Office programs put a picture of the copied text beside the text itself.
      const { files, types } = event.clipboardData;
      if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
      event.preventDefault();
      this.#attach([...files]);
    });
    for (const type of ["dragover", "dragleave", "drop"]) {
      document.addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        this.#form.classList.toggle("dropping", type === "dragover");
        if (type === "drop") this.#attach([...event.dataTransfer.files]);
      });
    }
  }

  #attach(files) {
    clearProblem();
    this.#missedFiles = [];
    const causes = new Set();
    const report = (problem, file) => {
      causes.add(problem.message);
      if ([0, 401].includes(problem.status)) causes.add(this.#notUploaded(file)); // their messages name no file
      showProblem(new Problem([...causes].join("\n"), problem.status));
    };
    for (const file of files) {
      const upload = this.#upload(file, report).finally(() => this.#uploads.delete(upload));
      this.#uploads.add(upload);
      this.#lastUpload = upload;
    }
    this.#save();
    this.focus();
  }

  /** Resolves to whether it worked. */
  async #upload(file, report) {
    const chip = this.#addChip(file.name);
    const body = new FormData();
    body.set("file", file);
    body.set("agent", this.#form.elements.agent.value);
    if (page.session) body.set("session", page.session);
    try {
      const { maxBytes, tooLarge, uploads } = this.#form.dataset;
      if (file.size > maxBytes) throw new Problem(`${file.name}: ${tooLarge}`, 413);
      await this.#lastUpload; // or they would take up all of the browser's connections
      const uploaded = await request(uploads, { method: "POST", body });
      if (this.#files.has(chip)) this.#complete(chip, uploaded);
      else this.#discard(uploaded);
      return true;
    } catch (problem) {
      this.#drop(chip);
      if (problem.status === 401) this.#missedFiles.push({ name: file.name });
      report(problem, file);
      return false;
    } finally {
      this.#save();
    }
  }

  #notUploaded(file) {
    return `${file.name}: ${this.#form.dataset.notUploaded}`;
  }

  #addChip(name) {
    const chip = this.#form.querySelector("template").content.firstElementChild.cloneNode(true);
    chip.querySelector("span").textContent = name;
    chip.setAttribute("aria-busy", "true");
    chip.querySelector("button").addEventListener("click", () => {
      if (this.#files.get(chip).id) this.#discard(this.#files.get(chip));
      this.#drop(chip);
      this.#save();
      this.focus();
    });
    this.#form.querySelector(".files").append(chip);
    this.#files.set(chip, { name });
    return chip;
  }

  #complete(chip, file) {
    this.#files.set(chip, file);
    chip.removeAttribute("aria-busy");
    chip.querySelector("small").textContent = file.warning;
    if (file.encoding) this.#showEncoding(chip, file);
    if (file.is_image) Object.assign(chip.querySelector("img"), { src: file.url, hidden: false });
  }

  #showEncoding(chip, file) {
    const blank = this.#form.querySelector("template").content.querySelector(".encoding");
    const note = chip.querySelector(".encoding") ?? chip.appendChild(blank.cloneNode(true));
    note.querySelector("span").textContent = file.encoding_note;
    note.querySelector("bdi").textContent = file.first_line;
    note.querySelector("a").href = `${file.url}/encoding`;
  }

  #drop(chip) {
    this.#files.delete(chip);
    chip.remove();
  }

  #discard(file) {
    // The server clears away unsent files in time, so a failure here needs no word.
    request(`${this.#form.dataset.uploads}/${file.id}`, { method: "DELETE" }).catch(() => {});
  }
}
