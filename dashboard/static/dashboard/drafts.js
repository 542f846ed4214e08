// Text that was typed and not yet sent survives redraws, other tabs and other pages.
const drafts = {
  of: (form) => JSON.parse(sessionStorage.getItem(form.getAttribute("hx-post")) ?? "{}"),
  // A line comment goes by its line, and any other field by its name.
  key: (field) => field.closest(".draft")?.querySelector("input").value ?? field.name,
};

on("input", ({ target }) => {
  const form = target.form;
  if (target.tagName !== "TEXTAREA" || !form?.hasAttribute("hx-post")) return;
  sessionStorage.setItem(form.getAttribute("hx-post"), JSON.stringify({ ...drafts.of(form), [drafts.key(target)]: target.value }));
});

on("htmx:beforeOnLoad", ({ target, detail }) => {
  if (detail.requestConfig.verb !== "post" || detail.xhr.status !== 200 || target.tagName !== "FORM") return;
  sessionStorage.removeItem(target.getAttribute("hx-post"));
  if (target.id === "say") document.querySelectorAll(".draft").forEach((draft) => draft.remove());
  target.reset();
});

function lineDraft(where) {
  const draft = $("#line-comment").content.firstElementChild.cloneNode(true);
  draft.querySelector("input").value = where;
  return draft;
}

function restoreDrafts() {
  for (const form of document.querySelectorAll("form[hx-post]")) {
    for (const [key, text] of Object.entries(drafts.of(form)).filter(([, text]) => text)) {
      let field = [...form.elements].find((each) => each.tagName === "TEXTAREA" && drafts.key(each) === key);
      if (!field && form.id === "say") {
        // Its line is no longer shown, so it waits above the message.
        const draft = $("#held").appendChild(lineDraft(key));
        field = draft.querySelector("textarea");
        field.before(key);
      }
      if (field && !field.value) field.value = text;
    }
  }
}
on("htmx:afterSettle", restoreDrafts);
restoreDrafts();

on("click", ({ target }) => {
  if (target.tagName !== "BUTTON" || !target.dataset.line) return;
  const row = target.closest("tr");
  const removed = row.matches(".del") ? " (a removed line)" : "";
  const where = `${row.closest(".diff").dataset.path}:${target.dataset.line}${removed}: ${row.lastChild.textContent.trim().slice(0, 300)}`;
  let draft = [...document.querySelectorAll(".draft")].find((each) => each.querySelector("input").value === where);
  if (!draft) {
    draft = lineDraft(where);
    row.after(draft);
  }
  draft.querySelector("textarea").focus();
});
