// Keeps each `data-live` part of a page current, and sends `data-action` forms to the API.

const PAUSE = 2000; // milliseconds between refreshes, or more when they are slow

const served = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, e.innerHTML]));
let newest = 0;

// An address with a login in it would be inherited, and fetch refuses those.
const request = (path, options) => fetch(new URL(path, location.origin + location.pathname), options);

async function refresh() {
  const turn = ++newest;
  const response = await request(location.search);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== newest) return;
  document.title = page.title;
  for (const part of page.querySelectorAll("[data-live]")) {
    if (!served.has(part.id)) return location.reload(); // the list of sites has become one's page
    if (served.get(part.id) !== part.innerHTML) {
      served.set(part.id, part.innerHTML);
      replace(document.getElementById(part.id), part);
    }
  }
}

function replace(old, part) {
  const [drawn, plot] = [old, part].map((one) => one.querySelector(".plot"));
  if (drawn && plot) {
    drawn.dataset.plot = plot.dataset.plot; // the same element keeps its zoom
    plot.replaceWith(drawn);
  }
  old.replaceWith(part);
  if (plot) drawPlots(part);
}

async function keepCurrent() {
  const began = performance.now();
  if (!document.hidden) {
    const current = await refresh().then(() => true, () => false);
    document.getElementById("stale").hidden = current;
  }
  setTimeout(keepCurrent, Math.max(PAUSE, 5 * (performance.now() - began)));
}

async function act(form) {
  const { action, send = "{}", ask } = form.dataset;
  if (ask && !confirm(ask)) return;
  const fields = [...new FormData(form)].map(([name, value]) => [name, name === "kind" ? value || null : value]);
  const body = JSON.stringify({ ...JSON.parse(send), ...Object.fromEntries(fields) });
  const response = await request(action, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  if (!response.ok) throw new Error((await response.json()).error);
  await refresh();
}

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.action) return;
  event.preventDefault();
  const failure = document.getElementById("failure");
  failure.hidden = true;
  act(event.target).catch((error) => {
    failure.textContent = `That did not work: ${error.message}`;
    failure.hidden = false;
  });
});

setTimeout(keepCurrent, PAUSE);
