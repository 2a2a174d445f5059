// Keeps the next three times in step with the form of a schedule.

const form = document.getElementById("schedule");
const times = document.getElementById("next-times");
const TIMING = ["repeat", "weekdays", "day", "at", "minute", "time_zone"];
let latest = 0;

async function update() {
  const query = new URLSearchParams([...new FormData(form)].filter(([name]) => TIMING.includes(name)));
  const turn = ++latest;
  const response = await fetch(`${times.dataset.url}?${query}`, { redirect: "error" }).catch(() => null);
  const html = response?.ok ? await response.text() : ""; // no times are better than those of another choice
  if (turn === latest) times.innerHTML = html;
}

form.addEventListener("input", ({ target }) => TIMING.includes(target.name) && update());
addEventListener("pageshow", update); // Back puts the choices back, after the server has listed the times
