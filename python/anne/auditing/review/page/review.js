// Where the reviewer is, and what the keys and buttons do.

const ROW_HEIGHT = parseFloat(getComputedStyle(document.body).getPropertyValue("--row"));
const KEYS = {
  a: "accept", k: "keep", r: "relabel", d: "drop", u: "undo", c: "clear",
  arrowdown: "next", arrowright: "next", arrowup: "previous", arrowleft: "previous",
};
const NOUNS = { suspects: "labels that need review", duplicates: "duplicates", outliers: "outliers", unlabelled: "unlabelled samples" };

/** `queue` is null on the summary. The filters are class names, or "" for all. */
let place = { queue: null, given: "", suggested: "", at: 0 };
let items = [];

const sampleOf = (item) => item && audit.samples[item.row];
const isDecided = (item) => decisions.has(sampleOf(item).id);

function fillFilter(select, labels, chosen) {
  const counts = new Map(chosen ? [[chosen, 0]] : []);
  for (const label of labels) counts.set(label, (counts.get(label) ?? 0) + 1);
  const options = audit.classes.filter((label) => counts.has(label));
  select.replaceChildren(new Option("All classes", ""), ...options.map((label) => new Option(`${label} (${count(counts.get(label))})`, label)));
  select.value = chosen;
}

/** Opens a queue. Without `at`, at its first undecided sample. */
function go({ queue, given = "", suggested = "", at }) {
  const hash = `#${queue ?? "summary"}`;
  if (queue && location.hash !== hash) location.hash = hash;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === hash ? "page" : null;
  byId("summary").hidden = Boolean(queue);
  byId("review").hidden = !queue;
  const all = queue ? audit.queues[queue].items : [];
  const ofGiven = all.filter((item) => !given || sampleOf(item).label === given);
  items = ofGiven.filter((item) => !suggested || sampleOf(item).suggested === suggested);
  place = { queue, given, suggested, at: at ?? Math.max(items.findIndex((item) => !isDecided(item)), 0) };
  fillFilter(byId("given-filter"), all.map((item) => sampleOf(item).label), given);
  fillFilter(byId("suggested-filter"), ofGiven.map((item) => sampleOf(item).suggested), suggested);
  byId("queue-rows").style.height = `${items.length * ROW_HEIGHT}px`;
  move(place.at);
}

function move(at) {
  place.at = Math.max(Math.min(at, items.length - 1), 0);
  const list = byId("queue");
  const top = place.at * ROW_HEIGHT;
  const margin = Math.max(Math.min(2 * ROW_HEIGHT, (list.clientHeight - ROW_HEIGHT) / 2), 0);
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW_HEIGHT + margin - list.clientHeight), top - margin);
  draw();
}

/** Only the rows in view exist, so the length of the queue costs nothing. */
function drawQueue() {
  const list = byId("queue");
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - 5, 0);
  const visible = items.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 10);
  byId("queue-rows").replaceChildren(...visible.map((item, offset) => {
    const at = first + offset;
    const row = Object.assign(drawRow(item), { onclick: () => move(at), ariaCurrent: at === place.at ? "true" : null });
    row.style.top = `${at * ROW_HEIGHT}px`;
    return row;
  }));
}

function describeQueue(decided) {
  const { total, items: all } = audit.queues[place.queue];
  const further = items.filter(Set.prototype.has, new Set(all.slice(total))).length;
  const shown = `Showing ${count(items.length - further)} of ${count(total)} ${NOUNS[place.queue]}`
    + (further ? ` and the next ${count(further)} of the ranking` : "");
  const cut = all.length < total ? `. This page holds the first ${count(all.length)}; --show adds more.` : "";
  return `${shown}, ${count(decided)} decided${cut}`;
}

function draw() {
  byId("tally").textContent = `${count(decisions.size)} decided`;
  if (!place.queue) return;
  const item = items[place.at];
  const sample = sampleOf(item);
  const decided = items.filter(isDecided).length;
  byId("showing").textContent = describeQueue(decided);
  byId("done").style.width = `${(100 * decided) / (items.length || 1)}%`;
  const { total, items: held } = audit.queues[place.queue];
  const nothing = element("p", { className: "empty" }, held.length < total
    ? `None of these is among the ${count(held.length)} on this page. Audit again with a larger --show.`
    : `There are no ${NOUNS[place.queue]} to show here.`);
  byId("case").replaceChildren(...(item ? drawCase(item) : [nothing]));
  byId("accept-text").textContent = `Accept ${sample?.suggested ?? ""}`;
  byId("keep-text").textContent = `Keep ${sample?.label ?? ""}`;
  for (const button of document.querySelectorAll("[data-action]")) button.disabled = !isPossible(button.dataset.action);
  drawQueue();
}

function isPossible(action) {
  const item = items[place.at];
  if (action === "undo") return undoable.length > 0;
  if (!item) return false;
  return action === "accept" ? Boolean(sampleOf(item).suggested) : action !== "clear" || isDecided(item);
}

function decide(word, label = null) {
  const sample = sampleOf(items[place.at]);
  record([[sample.id, { word, given: sample.label, label, row: sample.tableRow }]], { ...place });
  const next = items.findIndex((item, at) => at > place.at && !isDecided(item));
  if (items.every(isDecided)) toast("This list is done. Export your decisions to apply them.");
  move(next < 0 ? place.at + 1 : next);
}

const actions = {
  accept: () => decide("accept", sampleOf(items[place.at]).suggested),
  keep: () => decide("keep"),
  drop: () => decide("drop"),
  relabel() {
    const item = items[place.at];
    const { label: given, suggested } = sampleOf(item);
    const likely = [suggested, ...item.near.map((row) => audit.samples[row].label)];
    pickLabel(likely.filter((label) => label !== given), (label) => (label === given ? decide("keep") : decide("relabel", label)));
  },
  clear() {
    record([[sampleOf(items[place.at]).id, undefined]], { ...place });
    draw();
  },
  undo() {
    const last = undoable.pop();
    store(last.before);
    if (last.place) go(last.place);
    else draw();
  },
  next: () => move(place.at + 1),
  previous: () => move(place.at - 1),
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (byId("picker").open || event.altKey || event.target.matches("select")) return;
  if (key === "enter" && !place.queue && !event.target.matches("a[href], button")) return go({ queue: "suspects" });
  const action = event.ctrlKey || event.metaKey ? key === "z" && !event.shiftKey && "undo" : KEYS[key];
  // A key that is held down moves through the list, but does not decide.
  if (!action || !isPossible(action) || (event.repeat && !key.startsWith("arrow"))) return;
  event.preventDefault();
  actions[action]();
});

document.addEventListener("click", (event) => {
  const { action, given, suggested } = event.target.closest("button")?.dataset ?? {};
  if (action) actions[action]();
  if (given) go({ queue: "suspects", given: audit.classes[given], suggested: audit.classes[suggested] });
});

for (const name of ["given", "suggested"]) {
  byId(`${name}-filter`).onchange = ({ target }) => {
    go({ ...place, suggested: "", [name]: target.value, at: undefined });
    target.blur(); // Or the next key would pick a class instead of deciding.
  };
}

byId("export").onclick = () => {
  // The byte-order mark tells Excel that it is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", decisionsAsCsv()], { type: "text/csv" }));
  element("a", { href, download: "decisions.csv" }).click();
};

byId("import").onclick = () => byId("import-file").click();
byId("import-file").onchange = async ({ target }) => {
  const [file] = target.files;
  try {
    const found = decisionsFromCsv(new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()));
    const here = new Set(Object.values(audit.queues).flatMap((queue) => queue.items.map((item) => sampleOf(item).id)));
    const absent = found.filter(([id]) => !here.has(id)).length;
    const replaced = found.filter(([id, { word, label }]) => {
      const own = decisions.get(id);
      return own && (own.word !== word || own.label !== label);
    }).length;
    record(found);
    go({ ...place, at: undefined });
    toast(`Imported decisions: ${count(found.length)}.`
      + (absent ? ` Not on this page, but kept for the export: ${count(absent)}.` : "")
      + (replaced ? ` Replaced: ${count(replaced)}; U undoes the import.` : ""));
  } catch (error) {
    toast(`Cannot import ${file.name}: ${error instanceof TypeError ? "it is not UTF-8 text" : error.message}.`);
  }
  target.value = "";
};

function follow() {
  const name = location.hash.slice(1);
  return Object.hasOwn(audit.queues, name) ? name : null;
}

addEventListener("hashchange", () => follow() !== place.queue && go({ queue: follow() }));
addEventListener("resize", drawQueue);
byId("queue").addEventListener("scroll", drawQueue);
// The same report may be open in another tab.
addEventListener("storage", (event) => {
  if (event.key !== STORAGE_KEY) return;
  loadDecisions();
  draw();
});

loadDecisions();
go({ queue: follow() });
