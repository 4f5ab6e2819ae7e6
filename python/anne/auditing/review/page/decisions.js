// The reviewer's decisions: in the browser's storage, and as CSV.

const audit = JSON.parse(document.getElementById("audit").textContent);
const WORDS = ["accept", "keep", "relabel", "drop"];
const STORAGE_KEY = `anne-decisions-v${audit.decisionsVersion}-${audit.key}`;

/** From a sample's id to {word, given, label, row}. It may hold ids that this page lacks. */
let decisions = new Map();
/** Each entry restores what one action replaced: {before: [id, decision][], place}. */
const undoable = [];

function loadDecisions() {
  try {
    decisions = new Map(JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]"));
  } catch {
    document.getElementById("storage-alert").hidden = false;
  }
}

function store(changes) {
  for (const [id, decision] of changes) {
    if (decision) decisions.set(id, decision);
    else decisions.delete(id);
  }
  const alert = document.getElementById("storage-alert");
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify([...decisions]));
    alert.hidden = true;
  } catch {
    alert.hidden = false;
  }
}

function record(changes, place) {
  undoable.push({ before: changes.map(([id]) => [id, decisions.get(id)]), place });
  store(changes);
}

// The same escape as in anne's other tables: a spreadsheet must not run a name as a formula.
const isFormula = (text) => /^'*[=+\-@]/.test(text) && !/^'*[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/.test(text);

function toCell(value) {
  const text = (isFormula(String(value)) ? "'" : "") + (value ?? "");
  return /[",;\t|\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function decisionsAsCsv() {
  const hasRows = [...decisions.values()].some((decision) => decision.row != null);
  const rows = [["id", "decision", "given_label", "new_label", "format_version", "row"]];
  for (const [id, { word, given, label, row }] of decisions) {
    rows.push([id, word, given, label, audit.decisionsVersion, row]);
  }
  return rows.map((row) => row.slice(0, hasRows ? 6 : 5).map(toCell).join(",") + "\r\n").join("");
}

function parseCsv(text, separator) {
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|(?!")([^${separator}\\r\\n]*))([${separator}]|\\r\\n?|\\n|$)`, "y");
  const rows = [[]];
  while (cell.lastIndex < text.length) {
    const match = cell.exec(text);
    if (!match) throw new Error(`row ${rows.length} has a misplaced quotation mark`);
    const value = match[1]?.replaceAll('""', '"') ?? match[2];
    rows.at(-1).push(value[0] === "'" && isFormula(value) ? value.slice(1) : value);
    if (match[3] !== separator) rows.push([]);
  }
  return rows;
}

/** The decisions of an export, also after a spreadsheet has saved it with another separator. */
function decisionsFromCsv(text) {
  const header = text.match(/^(?=.*\bid\b)(?=.*\bdecision\b).*?([,;\t|])/im);
  if (!header) throw new Error("it has no columns id and decision");
  const [top, ...rows] = parseCsv(text.slice(header.index), header[1]);
  const names = top.map((name) => name.trim().toLowerCase());
  const found = new Map();
  rows.forEach((cells, at) => {
    const cell = (name) => cells[names.indexOf(name)] || null;
    const fail = (problem) => {
      throw new Error(`row ${at + 2} ${problem}`);
    };
    const word = cell("decision")?.trim().toLowerCase();
    if (!word) return;
    if (Number(cell("format_version")) > audit.decisionsVersion) fail("is of a later release of anne");
    if (!WORDS.includes(word)) fail(`has the unknown decision “${word}”`);
    if (!cell("id")) fail("has no id");
    if (found.has(cell("id"))) fail(`repeats the id ${cell("id")}`);
    const needsLabel = word === "accept" || word === "relabel";
    if (needsLabel && !cell("new_label")) fail("has no new_label");
    const label = needsLabel ? cell("new_label") : null;
    found.set(cell("id"), { word, given: cell("given_label"), label, row: cell("row") });
  });
  return [...found];
}
