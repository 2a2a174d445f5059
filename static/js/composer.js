// Writing a message: the keys, attachments, and a draft that is kept until the server has taken it.

import { clearProblem, showProblem } from "./dialogs.js";
import { Problem, page, request } from "./server.js";

const DRAFTS = "draft:";
const OWN_DRAFTS = `${DRAFTS}${page.user}:`;
const IME_KEY_CODE = 229; // Safari ends a composition before the key press that confirmed it

/** Enter submits a textarea's form. On a touch screen it breaks the line, since there is no Shift+Enter. */
export function submitOnEnter(event) {
  if (event.key !== "Enter" || !event.target.matches("textarea[name=content]")) return;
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

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // it is switched off or full
  }
}

forgetDrafts(OWN_DRAFTS);

export class Composer {
  #form;
  #text;
  #key = OWN_DRAFTS + page.session;
  #files = new Map(); // a chip, to its file once that is uploaded
  #uploads = new Set();
  #lastUpload = null;

  /** `submit` posts a form's data and resolves to a function that shows the outcome. */
  constructor(form, submit) {
    this.#form = form;
    this.#text = form.elements.content;
    this.#restore();
    this.#acceptFiles();
    this.#text.addEventListener("input", () => this.#save());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#send(submit);
    });
    this.focus();
  }

  focus() {
    if (!matchMedia("(pointer: coarse)").matches) this.#text.focus({ preventScroll: true });
  }

  async #send(submit) {
    if (this.#form.hasAttribute("aria-busy") || !(this.#text.value.trim() || this.#files.size)) return;
    this.#form.setAttribute("aria-busy", "true");
    try {
      // A message never goes without a file that was meant to go with it.
      while (this.#uploads.size) if ((await Promise.all(this.#uploads)).includes(false)) return;
      const [text, files] = [this.#text.value, new Map(this.#files)];
      const data = new FormData(this.#form);
      data.delete("files");
      for (const file of files.values()) data.append("attachments", file.id);
      const showOutcome = await submit(this.#form.action, data);
      if (this.#text.value.startsWith(text)) this.#text.value = this.#text.value.slice(text.length);
      for (const chip of files.keys()) this.#drop(chip);
      this.#save();
      this.focus();
      showOutcome().catch(showProblem);
    } catch (problem) {
      showProblem(problem);
    } finally {
      this.#form.removeAttribute("aria-busy");
    }
  }

  #restore() {
    const draft = withStorage((storage) => JSON.parse(storage.getItem(this.#key)));
    this.#text.value ||= draft?.text ?? "";
    for (const file of draft?.files ?? []) this.#complete(this.#addChip(file.name), file);
    this.#fitHeight();
  }

  #save() {
    const draft = { text: this.#text.value, files: [...this.#files.values()].filter(Boolean) };
    withStorage((storage) => {
      if (draft.text || draft.files.length) storage.setItem(this.#key, JSON.stringify(draft));
      else storage.removeItem(this.#key);
    });
    this.#fitHeight();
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
    const causes = [];
    const report = (problem) => {
      causes.push(problem.message);
      showProblem(new Problem(causes.join("\n"), problem.status));
    };
    for (const file of files) {
      const upload = this.#upload(file, report).finally(() => this.#uploads.delete(upload));
      this.#uploads.add(upload);
      this.#lastUpload = upload;
    }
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
      if (file.size > maxBytes) throw new Problem(`${file.name}: ${tooLarge}`);
      await this.#lastUpload; // the model gets the files in the order in which they were stored
      const uploaded = await request(uploads, { method: "POST", body });
      if (this.#files.has(chip)) this.#complete(chip, uploaded);
      else this.#discard(uploaded);
      return true;
    } catch (problem) {
      this.#drop(chip);
      report(problem);
      return false;
    } finally {
      this.#save();
    }
  }

  #addChip(name) {
    const chip = this.#form.querySelector("template").content.firstElementChild.cloneNode(true);
    chip.querySelector("span").textContent = name;
    chip.setAttribute("aria-busy", "true");
    chip.querySelector("button").addEventListener("click", () => {
      if (this.#files.get(chip)) this.#discard(this.#files.get(chip));
      this.#drop(chip);
      this.#save();
      this.focus();
    });
    this.#form.querySelector(".files").append(chip);
    this.#files.set(chip, null);
    return chip;
  }

  #complete(chip, file) {
    this.#files.set(chip, file);
    chip.removeAttribute("aria-busy");
    chip.querySelector("small").textContent = file.warning;
    if (file.is_image) Object.assign(chip.querySelector("img"), { src: file.url, hidden: false });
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
