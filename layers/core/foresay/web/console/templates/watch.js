// Keeps a running run's page current. Reloading it instead would take the keyboard's focus away.
const PAUSE_MS = 2000;

function update(page) {
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-updates]")) {
    const html = page.getElementById(part.id).innerHTML;
    if (html !== part.innerHTML) part.innerHTML = html;
  }
}

async function watch() {
  const began = Date.now();
  const reply = await fetch(location.href, { headers: { Accept: "text/html" } }).catch(() => null);
  const text = reply?.ok ? await reply.text().catch(() => "") : "";
  document.getElementById("unreachable").hidden = Boolean(text);
  if (text) {
    const page = new DOMParser().parseFromString(text, "text/html");
    // The run has ended, or the session has.
    if (!page.getElementById("controls")) return location.reload();
    update(page);
  }
  // A large run's page is slow to make, so it is asked for less often.
  setTimeout(watch, Math.max(PAUSE_MS, 4 * (Date.now() - began)));
}

setTimeout(watch, PAUSE_MS);
