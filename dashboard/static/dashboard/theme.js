// Light or dark, set before the first paint. The admin keeps its choice under the same key.
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const chosen = JSON.parse(localStorage.getItem("adminTheme")) ?? "auto";
  document.documentElement.classList.toggle("dark", chosen === "dark" || (chosen === "auto" && prefersDark.matches));
}

applyTheme();
prefersDark.addEventListener("change", applyTheme);
document.addEventListener("click", (event) => {
  if (!event.target.closest("[data-theme]")) return;
  localStorage.setItem("adminTheme", JSON.stringify(document.documentElement.classList.contains("dark") ? "light" : "dark"));
  applyTheme();
});
