// Shortcuts, canned replies and drafts for the staff pages of cases. Every page works without this file.
"use strict";

(() => {
  const SHORTCUTS_OFF = "shortcuts-off";
  const FIELDS = "textarea, select, input:not([type=checkbox])";
  const one = (selector, root = document) => root.querySelector(selector);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const help = one("#shortcuts");

  function moveRow(by) {
    const links = all("[data-row]");
    const here = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
    links[Math.min(Math.max(here + by, 0), links.length - 1)]?.focus();
  }

  function activate(key) {
    const target = all("[data-key]").find((each) => each.dataset.key === key);
    if (!target) return false;
    const folded = target.closest("details");
    if (folded) folded.open = true;
    if (target.matches(FIELDS)) target.focus();
    else target.click();
    return true;
  }

  function onKey(event) {
    const modified = event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
    if (modified || help.open || event.target.matches(FIELDS) || localStorage.getItem(SHORTCUTS_OFF)) return;
    if (event.key === "j" || event.key === "k") moveRow(event.key === "j" ? 1 : -1);
    // A key that is held down must not take one case after another.
    else if (event.repeat) return;
    else if (event.key === "x") event.target.closest("tbody tr")?.querySelector("[name=case]")?.click();
    else if (!activate(event.key)) return;
    event.preventDefault();
  }

  if (help) {
    const switchedOn = one("#shortcuts-on");
    document.addEventListener("keydown", onKey);
    one("#shortcuts-open").addEventListener("click", () => {
      switchedOn.checked = !localStorage.getItem(SHORTCUTS_OFF);
      help.showModal();
    });
    one("#shortcuts-close").addEventListener("click", () => help.close());
    switchedOn.addEventListener("change", () => localStorage.setItem(SHORTCUTS_OFF, switchedOn.checked ? "" : "1"));
  }

  one("#tick-all")?.addEventListener("change", (event) => {
    for (const box of all("[name=case]")) box.checked = event.target.checked;
  });

  one("[name=insert]")?.addEventListener("click", (event) => {
    event.preventDefault();
    const { canned, message } = event.target.form.elements;
    const text = canned.selectedOptions[0].dataset.text;
    if (!text) return canned.focus();
    message.value = [message.value.trimEnd(), text].filter(Boolean).join("\n\n");
    message.dispatchEvent(new Event("input"));
    canned.value = "";
    message.focus();
  });

  // Sending one of a page's forms reloads it, which would drop what was typed in the others.
  // Whoever uses this tab next must not find them.
  const writer = document.currentScript.dataset.writer;
  if (sessionStorage.getItem("writer") !== writer) sessionStorage.clear();
  sessionStorage.setItem("writer", writer);
  for (const box of all("[data-draft]")) {
    const name = `draft/${box.dataset.draft}`;
    box.value ||= sessionStorage.getItem(name) ?? "";
    const keep = () => (box.value ? sessionStorage.setItem(name, box.value) : sessionStorage.removeItem(name));
    keep();
    box.addEventListener("input", keep);
    box.form.addEventListener("submit", () => sessionStorage.removeItem(name));
  }
})();
