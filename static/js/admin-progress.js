// Keeps the table of results current while scripts run, and reloads the page when they are done.

const INTERVAL_MILLISECONDS = 1000;

async function refresh() {
  const shown = document.getElementById("results");
  const response = await fetch(shown.dataset.progress);
  if (response.status >= 500) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("results");
  if (!fresh?.dataset.progress) {
    location.reload();
    await new Promise(() => {});
  }
  if (!fresh.isEqualNode(shown)) shown.replaceWith(fresh);
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, INTERVAL_MILLISECONDS));
  await refresh().catch(() => {}); // the server may be restarting
}
