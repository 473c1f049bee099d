// Keeps each `data-live` part of a page current, and sends `data-action` forms to the API.
// It is loaded before the page's body, so that no button exists without it.

// Milliseconds. A slow refresh is followed by a longer pause, which spares a busy gateway.
const SHORTEST_PAUSE = 2000;
const LONGEST_PAUSE = 10000;
const SLOW = 8000; // without an answer, after which the page says so
const GIVE_UP = 20000;
const SILENT = "The dashboard does not answer";

const home = location.search; // where a reset of the zoom leads
let newest = 0; // counts refreshes, so that an answer which was overtaken is dropped
let pressed = false; // whether the mouse is down, as it is while a range is dragged

function notice(id, text) {
  const element = document.getElementById(id);
  if (!element || element.textContent === text) return;
  element.textContent = text;
  element.hidden = !text;
}

// Gives the answer's text, or fails with the cause in words.
async function request(path, options) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), GIVE_UP);
  let response, text;
  try {
    // An address with a login in it would be inherited, and fetch refuses those.
    response = await fetch(new URL(path, location.origin + location.pathname), { ...options, signal: patience.signal });
    text = await response.text();
  } catch {
    throw new Error(SILENT);
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return text;
  if (response.status === 401) throw new Error("The password is no longer right. Reload to log in again");
  const ours = response.headers.get("content-type") === "application/json";
  throw new Error(ours ? `The dashboard says: ${JSON.parse(text).error}` : SILENT);
}

async function refresh() {
  const turn = ++newest;
  const stale = (cause) => turn === newest && notice("stale", `${cause}. This page is out of date.`);
  const timer = setTimeout(() => stale(SILENT), SLOW);
  try {
    const page = new DOMParser().parseFromString(await request(location.search), "text/html");
    if (turn === newest) show(page);
  } catch (error) {
    stale(error.message);
  } finally {
    clearTimeout(timer);
  }
}

function show(page) {
  notice("stale", "");
  if (pressed) return;
  const link = document.activeElement.getAttribute("href");
  const within = document.activeElement.closest("[data-live]");
  document.title = page.title;
  for (const part of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(part.id);
    if (!old) return location.reload(); // the list of sites has become one's page
    update(old, part);
  }
  // The focus follows its link, if a list has changed its order.
  if (link && within && document.activeElement.getAttribute("href") !== link) {
    within.querySelector(`[href="${CSS.escape(link)}"]`)?.focus({ preventScroll: true });
  }
  window.drawPlots?.(document);
}

// Changes only what differs, which keeps the focus, a selection and what has been typed.
function update(old, fresh) {
  const plot = (node) => node.classList?.contains("plot");
  if (old.nodeName !== fresh.nodeName || plot(old) !== plot(fresh)) return old.replaceWith(fresh);
  if (plot(old)) return old.setAttribute("data-plot", fresh.dataset.plot);
  if (old.isEqualNode(fresh)) return;
  if (!old.attributes) return old.replaceData(0, old.length, fresh.data);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.forEach((node, i) => (olds[i] ? update(olds[i], node) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

async function keepCurrent() {
  const began = performance.now();
  if (!document.hidden && document.readyState !== "loading") await refresh();
  setTimeout(keepCurrent, Math.min(LONGEST_PAUSE, Math.max(SHORTEST_PAUSE, 5 * (performance.now() - began))));
}

// A field marked `data-if-changed` is sent only then, so that it overwrites nobody else's change.
function fieldsOf(form) {
  const served = (field) => field.defaultValue ?? ([...field.options].find((one) => one.defaultSelected)?.value || "");
  const sent = [...form.elements].filter((one) => one.name && !("ifChanged" in one.dataset && one.value === served(one)));
  return Object.fromEntries(sent.map(({ name, value }) => [name, name === "kind" ? value || null : value]));
}

async function act(form) {
  const { action, send = "{}", done } = form.dataset;
  const body = JSON.stringify({ ...JSON.parse(send), ...fieldsOf(form) });
  form.busy = true;
  notice("failure", "");
  notice("done", "Saving…");
  try {
    await request(action, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const typed = JSON.stringify([...new FormData(form)]);
    await refresh();
    const current = document.getElementById("stale").hidden;
    if (current && typed === JSON.stringify([...new FormData(form)])) form.reset(); // it follows the store again
    notice("done", done);
    setTimeout(() => document.getElementById("done").textContent === done && notice("done", ""), SLOW);
  } catch (error) {
    notice("done", "");
    notice("failure", `${error.message}. That ${error.message === SILENT ? "may not have been" : "was not"} saved.`);
  } finally {
    form.busy = false;
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.action) return;
  event.preventDefault();
  if (!form.busy && (!form.dataset.ask || confirm(form.dataset.ask))) act(form);
});

// The second half of a double click would undo the first, or press whatever has taken its place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[data-action] button")) event.preventDefault();
});

// The range is part of the address, so every refresh fetches the readings that fit it.
document.addEventListener("zoom", ({ detail }) => {
  const query = new URLSearchParams(home);
  detail?.forEach((time, i) => query.set(i ? "until" : "since", new Date(time).toISOString()));
  history.replaceState(null, "", `?${query}`);
  pressed = false;
  refresh();
});

addEventListener("mousedown", ({ target }) => (pressed = Boolean(target.closest(".plot"))), true);
addEventListener("mousemove", ({ buttons }) => (pressed &&= buttons > 0), true);
addEventListener("mouseup", () => (pressed = false), true);
setTimeout(keepCurrent, SHORTEST_PAUSE);
