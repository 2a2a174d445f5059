// Sends the files that are dropped on a knowledge base, a few at a time, and keeps the page current while they are read.

const REFRESH_MILLISECONDS = 1500;
const BATCH_FILES = 50;
const BATCH_BYTES = 4 * 2 ** 20; // so that a lost request costs little

const form = document.getElementById("upload");
const queue = []; // of {file, path}
let run = null; // the counts of what is being sent
let isStale = false;

const words = (name, values) => form.dataset[name].replace(/\{(\w+)\}/g, (_, key) => values[key]);
const isZip = ({ path }) => /^[^/]*\.zip$/i.test(path); // one in a folder is not unpacked

function tell(text, className = "") {
  form.querySelector("ul").append(Object.assign(document.createElement("li"), { textContent: text, className }));
}

const complain = (text) => tell(text, "alert");

// A folder lists its entries a hundred at a time. Hidden ones, such as .git, are not worth sending.
async function* filesIn(entry) {
  const path = entry.fullPath.slice(1);
  if (entry.name.startsWith(".")) return;
  try {
    if (entry.isFile) return yield { path, file: await new Promise((...settle) => entry.file(...settle)) };
    const reader = entry.createReader();
    for (;;) {
      const entries = await new Promise((...settle) => reader.readEntries(...settle));
      if (!entries.length) return;
      for (const each of entries) yield* filesIn(each);
    }
  } catch {
    complain(words("notSent", { name: path }));
  }
}

async function add(found) {
  if (!run) form.querySelector("ul").replaceChildren();
  const accepted = [];
  for await (const each of found) {
    const limit = isZip(each) ? form.dataset.requestBytes : form.dataset.fileBytes;
    if (each.file.size > limit) complain(words("tooLarge", { name: each.path }));
    else accepted.push(each);
  }
  const isRunning = Boolean(run);
  run ??= { sent: 0, total: 0, sentBytes: 0, totalBytes: 0, added: 0, replaced: 0, unchanged: 0 };
  for (const each of accepted) {
    queue.push(each);
    run.total += 1;
    run.totalBytes += each.file.size;
  }
  if (!isRunning) await sendQueue();
}

function nextBatch() {
  const limit = Math.min(BATCH_BYTES, form.dataset.requestBytes / 2);
  const batch = [queue.shift()];
  let bytes = batch[0].file.size;
  while (queue.length && batch.length < BATCH_FILES && bytes + queue[0].file.size <= limit) {
    bytes += queue[0].file.size;
    batch.push(queue.shift());
  }
  return { batch, bytes };
}

async function sendQueue() {
  const [bar, status] = [form.querySelector("progress"), form.querySelector("[role=status]")];
  bar.hidden = false;
  while (queue.length) {
    const { batch, bytes } = nextBatch();
    status.textContent = words("sending", run);
    const request = await post(batch, (share) => (bar.value = (run.sentBytes + share * bytes) / (run.totalBytes || 1)));
    if (request.response?.problems) {
      for (const name of ["added", "replaced", "unchanged"]) run[name] += request.response[name];
      request.response.problems.forEach(complain);
      for (const note of request.response.notes) tell(note);
    } else if ([200, 403, 404].includes(request.status)) { // the login page, no permission, or no base
      complain(words("refused", { count: batch.length + queue.splice(0).length }));
    } else {
      const cause = request.status === 413 && batch.length === 1 ? "tooLarge" : "notSent";
      for (const { path } of batch) complain(words(cause, { name: path }));
    }
    run.sent += batch.length;
    run.sentBytes += bytes;
    isStale = true;
  }
  bar.hidden = true;
  status.textContent = words("summary", run);
  run = null;
}

// Unlike fetch, this reports how much has been sent.
function post(batch, onProgress) {
  const body = new FormData();
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  for (const { file, path } of batch) {
    body.append("files", file);
    body.append("paths", path);
  }
  const request = new XMLHttpRequest();
  request.open("POST", form.action);
  request.setRequestHeader("Accept", "application/json");
  request.responseType = "json";
  request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  request.send(body);
  return new Promise((resolve) => (request.onloadend = () => resolve(request)));
}

async function* dropped(items) {
  for (const { entry, file } of items) {
    if (entry) yield* filesIn(entry);
    else if (file) yield { file, path: file.name }; // as from a mail program, which has it on no disk
  }
}

function takeFiles() {
  for (const each of form.querySelectorAll(".with-script, .without-script")) each.hidden = !each.hidden;
  form.elements.files.addEventListener("change", ({ target }) => {
    add([...target.files].map((file) => ({ file, path: file.name })));
    target.value = "";
  });
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.add("dropping");
  });
  addEventListener("dragleave", () => form.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.remove("dropping");
    // The items can be read only during the event.
    add(dropped([...event.dataTransfer.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }))));
  });
  addEventListener("beforeunload", (event) => run && event.preventDefault());
}

async function refresh() {
  const shown = document.getElementById("live");
  if (document.hidden || !(isStale || "pending" in shown.dataset)) return;
  isStale = false;
  const response = await fetch(location.href);
  if (response.status >= 500) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  if (!fresh || response.redirected) { // the login has expired, or the file is gone
    delete shown.dataset.pending;
    if (!form) location.reload();
    return;
  }
  const ticked = [...shown.querySelectorAll("input:checked")].map(({ id }) => id);
  const focused = shown.contains(document.activeElement) && document.activeElement.id;
  shown.replaceWith(fresh);
  for (const id of ticked) document.getElementById(id)?.setAttribute("checked", "");
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

if (form) takeFiles();
addEventListener("change", ({ target }) => {
  if (target.id !== "tick-all") return;
  for (const box of document.getElementsByName("documents")) box.checked = target.checked;
});

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLISECONDS));
  await refresh().catch(() => (isStale = true)); // the server may be restarting
}
