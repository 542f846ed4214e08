// Keeps a page current. Events say that something changed; the server renders it, and only the difference is applied.

// Changing only what differs keeps focus, scroll position, selection and half-typed text.
function morph(old, fresh) {
  const byId = new Map([...old.children].filter((node) => node.id).map((node) => [node.id, node]));
  const wanted = new Set([...fresh.children].map((node) => node.id));
  let at = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    while (at && (at.dataset?.keep !== undefined || (at.id && !wanted.has(at.id)))) at = passOver(at);
    const match = node.id ? byId.get(node.id) : at && !at.id && at.nodeName === node.nodeName ? at : null;
    if (match && match === at) at = at.nextSibling;
    else old.insertBefore(match ?? node, at);
    if (match && !match.isEqualNode(node)) update(match, node);
  }
  while (at) at = passOver(at);
}

function passOver(node) {
  const next = node.nextSibling;
  if (node.dataset?.keep === undefined) node.remove();
  return next;
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  if (!old.dataset.since) morph(old, fresh);
}

htmx.defineExtension("morph", {
  handleSwap(style, target, fragment) {
    if (style !== "morph") return false;
    const atEnd = !isReadingBack();
    const focused = document.activeElement;
    morph(target, fragment);
    // A card that has moved takes the focus with it.
    const card = focused.closest(".card");
    if (card && focused !== document.activeElement) document.querySelector(`#${card.id} a`)?.focus();
    if (atEnd) followTranscript();
    return [...target.children];
  },
});

function isReadingBack() {
  const transcript = document.querySelector("[data-follows]");
  return transcript && transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight > 60;
}

function followTranscript() {
  document.querySelector("[data-follows]")?.scrollTo(0, 1e9);
}

function tick() {
  for (const clock of document.querySelectorAll("time[data-since]")) {
    const seconds = Math.max(0, Math.floor(Date.now() / 1000 - clock.dataset.since));
    const [minutes, pad] = [Math.floor(seconds / 60), (number) => String(number % 60).padStart(2, "0")];
    clock.textContent = minutes < 60 ? `${minutes}:${pad(seconds)}` : `${Math.floor(minutes / 60)}h${pad(minutes)}`;
  }
  const asking = document.getElementById("asking").textContent;
  document.title = (asking ? `(${asking}) ` : "") + document.title.replace(/^\(\d+\) /, "");
}
setInterval(tick, 1000);
tick();
followTranscript();
document.addEventListener("htmx:afterSettle", (event) => {
  tick();
  if (event.target.id !== "panel") return;
  followTranscript();
  refreshPanel(); // News that came while it was on its way had no panel to go to.
});

let crowdRest = 0; // milliseconds; the server asks for more when many watch
document.addEventListener("htmx:afterRequest", ({ detail }) => (crowdRest = detail.xhr.getResponseHeader("Dera-Rest") ?? crowdRest));

// The first of a burst is shown at once, and the rest together. Nothing is redrawn unseen, or under a drag or a reader.
function refresher(id, trigger, isInUse) {
  let state = "rested";

  function fire() {
    if (state !== "due") {
      state = "rested";
    } else if (document.hidden || isInUse()) {
      setTimeout(fire, 300);
    } else {
      state = "resting";
      htmx.trigger(document.body, trigger);
      setTimeout(fire, Math.max(300, crowdRest));
    }
  }

  function refresh() {
    if (state === "rested") setTimeout(fire, Math.random() * crowdRest);
    state = "due";
  }

  const onRedraw = (name, listener) =>
    document.addEventListener(name, ({ detail }) => {
      if (detail.requestConfig.elt.id === id) listener(detail);
    });
  onRedraw("htmx:beforeRequest", ({ xhr }) => (xhr.askedUnder = location.search));
  // While a redraw is on its way, a drag may begin, or the tab or filter that it shows may be left.
  onRedraw("htmx:beforeSwap", (detail) => {
    if (!detail.shouldSwap || (detail.xhr.askedUnder === location.search && !isInUse())) return;
    detail.shouldSwap = false;
    refresh();
  });
  for (const failure of ["htmx:sendError", "htmx:responseError"]) {
    onRedraw(failure, ({ xhr }) => {
      const refused = xhr.status >= 400 && xhr.status < 500;
      if (!refused) setTimeout(refresh, 2000);
    });
  }
  return refresh;
}
const refreshPage = refresher("live", "news", () => document.querySelector(".dragged"));
const refreshPanel = refresher("panel-live", "task-news", isReadingBack);

function refreshAll() {
  refreshPage();
  refreshPanel();
}

let cursor = document.body.dataset.cursor;

function receive(event) {
  cursor = event.id ?? cursor;
  document.dispatchEvent(new CustomEvent("dera:event", { detail: event }));
  if (event.id) refreshAll();
  else if (event.type === "Hello" || document.querySelector(`.panel[data-task="${event.task_id}"] [data-follows]`)) refreshPanel();
}

// Resolves when the line is lost, with whether it ever worked. A heartbeat comes every 15 s, so silence means lost.
function listen(name, source, longest) {
  return new Promise((resolve) => {
    let worked = false;
    function end() {
      source.close();
      resolve(worked);
    }
    let watchdog = setTimeout(end, 4000);
    if (longest) setTimeout(end, longest);
    source.onerror = source.onclose = end;
    source.onmessage = ({ data }) => {
      worked = true;
      document.body.dataset.line = name;
      clearTimeout(watchdog);
      watchdog = setTimeout(end, 40_000);
      receive(JSON.parse(data));
    };
  });
}

async function poll() {
  const response = await fetch(`/stream?after=${cursor}`).catch(() => null);
  document.body.dataset.line = response?.ok ? "poll" : "lost";
  if (response?.status === 401) location.reload();
  if (response?.ok) [...(await response.json()).events, { type: "Hello" }].forEach(receive);
}

async function stayConnected() {
  const address = () => `/stream?after=${cursor}`;
  for (;;) {
    const worked =
      (await listen("socket", new WebSocket(location.origin.replace("http", "ws") + address()))) ||
      (await listen("sse", new EventSource(address()), 10_000)); // The socket is then tried again.
    if (!worked) await poll().catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, worked ? 100 : 2000));
  }
}
// Until then htmx and the other scripts are not listening, and an event would be spent on nobody.
if (document.getElementById("live")) document.addEventListener("DOMContentLoaded", stayConnected);
