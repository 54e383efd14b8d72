// A button with data-busy starts slow work. It says so, and its form is not sent twice.
document.addEventListener("submit", (event) => {
  const button = event.submitter;
  if (!button?.dataset.busy) return;
  if (event.target.querySelector("[aria-busy]")) return event.preventDefault();
  const label = button.textContent;
  button.textContent = button.dataset.busy;
  button.setAttribute("aria-busy", "true");
  addEventListener("pagehide", () => {
    button.textContent = label;
    button.removeAttribute("aria-busy");
  });
});
