// Shows only the fields of the chosen protocol, and the sections that have any.
document.addEventListener("DOMContentLoaded", () => {
  const protocol = document.querySelector('select[name$="protocol"]');
  if (!protocol) return;
  const show = () => {
    for (const input of document.querySelectorAll("[data-protocols]")) {
      const applies = input.dataset.protocols.split(" ").includes(protocol.value);
      input.closest(".form-row").classList.toggle("hidden", !applies);
      const section = input.closest("fieldset.module");
      section.hidden = !section.querySelector(".form-row:not(.hidden)");
      const jump = document.querySelector(`.jumps [href="#${section.getAttribute("aria-labelledby")}"]`);
      if (jump) jump.hidden = section.hidden;
    }
  };
  protocol.addEventListener("change", show);
  show();
});
