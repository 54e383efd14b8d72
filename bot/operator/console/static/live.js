// Keeps #live current by asking for the page again, while the tab is in view.
const EVERY_MS = 2000;
const live = document.getElementById("live");
const pulse = document.getElementById("pulse");

function showConnected(connected) {
  const text = connected ? "Live" : "Reconnecting";
  if (pulse.textContent !== text) pulse.textContent = text;
  pulse.className = connected ? "badge good" : "badge warn";
  pulse.hidden = false;
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("live");
  if (fresh.innerHTML === live.innerHTML) return;
  // Someone on a keyboard keeps their place.
  const focused = live.contains(document.activeElement) && document.activeElement.href;
  live.replaceChildren(...fresh.childNodes);
  [...live.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}

async function keepRefreshing() {
  if (!document.hidden) await refresh().then(() => showConnected(true), () => showConnected(false));
  setTimeout(keepRefreshing, EVERY_MS);
}

showConnected(true);
setTimeout(keepRefreshing, EVERY_MS);
