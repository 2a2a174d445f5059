// Choosing a provider fills in its base URL and API. A URL that was typed by hand stays.
document.addEventListener("DOMContentLoaded", () => {
  const { provider, base_url: baseUrl, api } = document.getElementById("llmconfig_form").elements;
  provider.addEventListener("change", () => {
    const preset = provider.selectedOptions[0].dataset;
    const isPreset = [...provider.options].some((option) => option.dataset.baseUrl === baseUrl.value);
    if (isPreset) baseUrl.value = preset.baseUrl;
    api.value = preset.api;
  });
});
