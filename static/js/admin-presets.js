// Choosing a provider fills in its base URL and API. A URL that was typed by hand stays.
document.addEventListener("change", ({ target: provider }) => {
  if (!provider.matches("select:has([data-base-url])")) return;
  const sibling = (name) => provider.form.elements[provider.name.replace("provider", name)];
  const baseUrl = sibling("base_url");
  const api = sibling("api"); // the page that adds an agent has none
  const preset = provider.selectedOptions[0].dataset;
  const isPreset = [...provider.options].some((option) => option.dataset.baseUrl === baseUrl.value);
  if (isPreset) baseUrl.value = preset.baseUrl;
  if (api) api.value = preset.api;
});
