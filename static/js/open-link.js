// A password link keeps its secret in the fragment, which browsers do not send. This posts it.

const form = document.getElementById("open-link");

if (form && location.hash) {
  form.elements.link.value = location.hash;
  history.replaceState(null, "", location.pathname);
  form.submit();
}

// Opening a link from one of these pages changes only the fragment, and loads nothing.
addEventListener("hashchange", () => location.replace(`?${Date.now()}${location.hash}`));
