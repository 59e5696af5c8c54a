// Shortcuts, canned replies and presence for the staff pages of cases. Every page works without this file.
"use strict";

(() => {
  const SHORTCUTS_OFF = "shortcuts-off";
  const REPORT_EVERY_MS = 10000;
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
    if (target.matches(`${FIELDS}, [data-key-focuses]`)) target.focus();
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

  one("#show-filters")?.addEventListener("click", ({ target }) => {
    target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") === "false");
  });

  // Ctrl+Enter sends the form that has the focus. With Shift, it also takes the next case.
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && event.target.matches(FIELDS) && !event.isComposing) return event.target.blur();
    const form = event.target.form;
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat || !form) return;
    const button = (event.shiftKey && one("[data-send-and-next]", form)) || one("[data-send]", form);
    if (!button) return;
    event.preventDefault();
    form.requestSubmit(button);
  });

  // Choosing a canned reply puts in its text and status. Choosing another replaces them, unless they were edited.
  const canned = one("[data-canned]");
  if (canned) {
    const { message, status } = canned.form.elements;
    let before, after;
    // The server would add the text a second time.
    canned.removeAttribute("name");
    canned.addEventListener("change", () => {
      if (message.value !== after?.text) before = { text: message.value, status: status?.value };
      else if (status?.value !== after.status) before.status = status.value;
      const chosen = canned.selectedOptions[0].dataset;
      message.value = [before.text.trimEnd(), chosen.text].filter(Boolean).join("\n\n");
      if (status) status.value = chosen.status || before.status;
      after = { text: message.value, status: status?.value };
      canned.form.dispatchEvent(new Event("input"));
    });
    message.addEventListener("input", () => (canned.value = ""));
  }

  // The conversation opens at its end. The last message that a person wrote is read from its start.
  const conversation = one("#conversation");
  const lastMessage = conversation && (one("#missed") ?? all("li:not([data-automatic]) > .entry", conversation).at(-1)?.closest("li"));
  if (lastMessage) {
    conversation.scrollTop += Math.min(0, lastMessage.getBoundingClientRect().top - conversation.getBoundingClientRect().top - 8);
  }

  // Tells the server that this case is open here, and shows who else has it open and whether it has changed.
  const presence = one("#presence");
  if (presence) {
    const { csrfmiddlewaretoken, seen, message } = one("#reply").elements;
    const isWriting = () => message.value !== "";
    let wasWriting, shownHtml, timer;

    function post(fields, options) {
      const always = { form: "ViewingForm", csrfmiddlewaretoken: csrfmiddlewaretoken.value, seen: seen.value };
      const body = new URLSearchParams({ ...always, shown: presence.dataset.shown, ...fields });
      return fetch(location.href, { method: "POST", body, redirect: "error", ...options });
    }

    async function report() {
      clearTimeout(timer);
      timer = setTimeout(report, REPORT_EVERY_MS);
      wasWriting = isWriting();
      const html = await post({ is_writing: wasWriting }).then((answer) => answer.ok && answer.text()).catch(() => false);
      if (html !== false && html !== shownHtml) presence.innerHTML = shownHtml = html;
    }

    report();
    message.form.addEventListener("input", () => isWriting() !== wasWriting && report());
    addEventListener("focus", report);
    addEventListener("pagehide", () => post({ has_left: true }, { keepalive: true }).catch(() => {}));
  }
})();
