// What hands do: filters, the panel, dragging and the keyboard.
const $ = (selector) => document.querySelector(selector);
const on = (name, listener) => document.addEventListener(name, listener);

on("htmx:configRequest", ({ target, detail }) => {
  detail.headers["X-CSRFToken"] = document.body.dataset.csrf;
  if (target.id !== "filters") return;
  const kept = new URLSearchParams(location.search);
  for (const name of ["task", "tab"]) detail.formData.set(name, kept.get(name) ?? "");
  for (const [name, value] of [...detail.formData]) if (!value) detail.formData.delete(name);
});

let toastTimer;
on("htmx:afterRequest", ({ target, detail }) => {
  if (target.id === "filters") refreshPanel();
  if (detail.requestConfig.verb !== "post") return;
  const toasts = $("#toasts");
  if (detail.successful) {
    refreshAll();
  } else if (detail.xhr.responseText.startsWith('<p class="toast')) {
    toasts.innerHTML = detail.xhr.responseText;
  } else {
    toasts.replaceChildren(Object.assign(document.createElement("p"), { className: "toast bad", textContent: document.body.dataset.failed }));
  }
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toasts.replaceChildren(), detail.successful ? 3000 : 12_000);
});

let opened = $(".panel")?.dataset.task;
on("htmx:afterSettle", ({ target }) => {
  if (target.id !== "panel") return;
  ($(".panel") ?? $(`#card-${opened} a`))?.focus();
  opened = $(".panel")?.dataset.task;
});

on("change", ({ target }) => {
  if (target.dataset.reloads !== undefined) location.search = new URLSearchParams({ [target.name]: target.value });
});

function place(task, before, first = false) {
  htmx.ajax("POST", `/tasks/${task}/reorder`, { source: "#toasts", target: "#toasts", values: { before: before?.dataset.task ?? "", first } });
}

on("click", ({ target }) => {
  if (target.dataset.first) place(target.dataset.first, null, true);
});

// Only the queue takes a drop: a card's column is its status, and that is not for a hand to change.
function cardBelow(y) {
  return [...document.querySelectorAll("#column-queued .card:not(.dragged)")].find((card) => {
    const { top, height } = card.getBoundingClientRect();
    return y < top + height / 2;
  });
}
on("dragstart", ({ target }) => target.closest?.(".card[draggable]")?.classList.add("dragged"));
on("dragend", () => document.querySelectorAll(".dragged, .target").forEach((card) => card.classList.remove("dragged", "target")));
for (const name of ["dragover", "drop"]) {
  on(name, (event) => {
    $(".target")?.classList.remove("target");
    if (!$(".dragged") || !event.target.closest?.("#column-queued")) return;
    event.preventDefault();
    if (name === "drop") place($(".dragged").dataset.task, cardBelow(event.clientY));
    else cardBelow(event.clientY)?.classList.add("target");
  });
}

function neighbour(card, key) {
  if (key === "ArrowUp") return card.previousElementSibling;
  if (key === "ArrowDown") return card.nextElementSibling;
  const columns = [...document.querySelectorAll(".column:has(.card)")];
  return columns[columns.indexOf(card.closest(".column")) + (key === "ArrowLeft" ? -1 : 1)]?.querySelector(".card");
}

on("keydown", (event) => {
  const { key, target } = event;
  const card = target.closest(".card");
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return target.form?.requestSubmit();
  if (key === "Escape") return $("#close")?.click();
  if (key === "/" && !target.closest("input, textarea, select") && $("[type=search]")) {
    $("[type=search]").focus();
  } else if (card?.draggable && event.altKey && ["ArrowUp", "ArrowDown"].includes(key)) {
    const other = neighbour(card, key);
    if (other) place(card.dataset.task, key === "ArrowUp" ? other : other.nextElementSibling);
  } else if (card && key.startsWith("Arrow") && !event.altKey) {
    neighbour(card, key)?.querySelector("a").focus();
  } else return;
  event.preventDefault();
});
