// Keeps what is typed into a form with `data-draft`, in this tab, until the server says that the form acted.
// A draft includes `seen`, the revision that its writer had read, so that the server can refuse a stale one.
"use strict";

(() => {
  const { writer, sent } = document.currentScript.dataset;
  // Whoever uses this tab next must not find them.
  if (sessionStorage.getItem("writer") !== writer) sessionStorage.clear();
  sessionStorage.setItem("writer", writer);

  const read = (key) => JSON.parse(sessionStorage.getItem(key));
  for (const key of Object.keys(sessionStorage).filter((each) => each.startsWith("form/"))) {
    if (read(key).sentAs.some((token) => sent.includes(token))) sessionStorage.removeItem(key);
  }

  const isTicked = (field) => field.type === "checkbox" || field.type === "radio";
  const nameOf = (field) => (isTicked(field) ? `${field.name}=${field.value}` : field.name);
  const valueOf = (field) => (isTicked(field) ? field.checked : field.value);

  for (const form of document.querySelectorAll("form[data-draft]")) {
    const key = `form/${form.dataset.draft}`;
    const fields = [...form.querySelectorAll("textarea, select:not([data-canned]), [type=checkbox], [type=radio]")];
    const { seen, once } = form.elements;
    const seenOnPage = seen?.value;
    // After Back, the browser would put the text back without its revision.
    form.autocomplete = "off";

    function save(sentAs = []) {
      const values = Object.fromEntries(fields.filter(valueOf).map((field) => [nameOf(field), valueOf(field)]));
      if (Object.keys(values).length) {
        sessionStorage.setItem(key, JSON.stringify({ values, seen: seen?.value, sentAs }));
      } else {
        sessionStorage.removeItem(key);
        if (seen) seen.value = seenOnPage;
      }
    }

    function restore(draft) {
      for (const field of fields) {
        const value = draft.values[nameOf(field)];
        field[isTicked(field) ? "checked" : "value"] = value ?? "";
        // The case may have moved on, so that the chosen status is no longer offered.
        if (field.selectedIndex < 0) field.value = "";
      }
      if (seen) seen.value = draft.seen;
      form.closest("details")?.setAttribute("open", "");
    }

    // A form that the server sent back holds the latest text, and has shown what changed.
    if ("bound" in form.dataset) save();
    else if (read(key)) restore(read(key));
    form.addEventListener("input", () => save());
    form.addEventListener("submit", () => save([...(read(key)?.sentAs ?? []), once.value.split(" ")[0]]));
  }

  // A page from the browser's memory knows nothing of what was sent since.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
})();
