// Conveniences only: every page works without this file.
"use strict";

const RESEND_AFTER_MS = 5000;
const REFRESH_MS = 2000;
const SLOWEST_REFRESH_MS = 30000;

function revealButtons() {
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  const label = button.firstElementChild;
  label.textContent = "Copied";
  setTimeout(() => (label.textContent = "Copy"), 2000);
});

// A second click would abandon the first one's answer, which may show a secret only once.
const justSent = new WeakSet();

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || event.defaultPrevented) return;
  if (justSent.has(form)) return event.preventDefault();
  justSent.add(form);
  setTimeout(() => justSent.delete(form), RESEND_AFTER_MS);
});

// Drafts are kept for as long as the tab is open.
document.querySelector("[data-sign-out]")?.addEventListener("submit", () => sessionStorage.clear());

// An element with an id and `data-live` follows the server's copy until that drops the attribute.
// It reloads the whole page instead if the server's copy has `data-reload`.
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

async function refresh(wait) {
  const parts = document.querySelectorAll("[data-live]");
  if (!parts.length) return;
  const response = document.hidden ? null : await fetch(location.href, { redirect: "error" }).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of parts) {
      const fresh = page.getElementById(part.id);
      if (!fresh || fresh.hasAttribute("data-reload")) return location.assign(location.pathname + location.search);
      part.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
      if (fresh.innerHTML !== shown.get(part.id)) {
        shown.set(part.id, fresh.innerHTML);
        part.replaceChildren(...fresh.childNodes);
      }
    }
    revealButtons();
  }
  setTimeout(refresh, wait, Math.min(wait * 1.05, SLOWEST_REFRESH_MS));
}

// Rewrites the server's times, such as "2 Dec 2026, 20:30 UTC", in this browser's zone.
function localiseTimes() {
  for (const time of document.querySelectorAll("body:not(.console) time")) {
    const clock = time.textContent.match(/, \d\d:\d\d(:\d\d)? /);
    if (!clock) continue;
    const style = { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" };
    const parts = new Intl.DateTimeFormat("en-US", style).formatToParts(new Date(time.dateTime));
    const at = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
    // "GMT+5:30" becomes "UTC+05:30", which the portal's forms accept.
    const zone = at.timeZoneName.replace(
      /^GMT([+-])(\d+):?(\d*)/,
      (_, sign, hours, minutes) => `UTC${sign}${hours.padStart(2, "0")}:${minutes || "00"}`,
    );
    time.textContent = `${at.day} ${at.month} ${at.year}, ${at.hour}:${at.minute}${clock[1] ? `:${at.second}` : ""} ${zone}`;
  }
}

// The server shows times in this zone from the next page on.
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
if (!document.cookie.split("; ").includes(`time_zone=${timeZone}`)) localiseTimes();
document.cookie = `time_zone=${timeZone}; path=/; samesite=lax${location.protocol === "https:" ? "; secure" : ""}`;

document.documentElement.classList.add("scripted");
revealButtons();
setTimeout(refresh, REFRESH_MS / 2, REFRESH_MS);
