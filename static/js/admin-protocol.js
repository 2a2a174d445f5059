// Shows only the fields of the chosen protocol.
document.addEventListener("DOMContentLoaded", () => {
  const protocol = document.getElementById("id_protocol");
  if (!protocol) return;
  const show = () => {
    for (const fieldset of document.querySelectorAll(".for-stdio, .for-remote")) {
      fieldset.hidden = fieldset.matches(".for-stdio") !== (protocol.value === "stdio");
    }
  };
  protocol.addEventListener("change", show);
  show();
});
