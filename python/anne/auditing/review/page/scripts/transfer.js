// Export and import.

import { audit, rowOfId, sampleAt } from "page/audit.js";
import { fromCsv, toCsv } from "page/csv.js";
import { decisions, record } from "page/decisions.js";
import { byId, element, fill, toast } from "page/dom.js";
import { go, view } from "page/queue.js";
import { count, counted } from "page/words.js";

function download() {
  // The byte-order mark tells Excel that it is UTF-8.
  const file = new Blob(["\ufeff", toCsv(decisions, audit.decisionsVersion, audit.key)], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "decisions.csv" }).click();
}

/** Why the file may belong to another data set. Ids alone cannot tell: any two have a row 0. */
function doubtsAbout({ changes, keys, knowsGiven }) {
  const hasOtherKey = [...keys].some((key) => key !== audit.key);
  if (!changes.length || (keys.size && !hasOtherKey)) return [];
  const here = changes.filter(([, id]) => rowOfId.has(id));
  const classes = new Set(audit.ranking.classes);
  const differing = here.filter(([, id, { given }]) => given !== sampleAt(rowOfId.get(id)).label).length;
  const foreign = changes.filter(([, , { given }]) => given && !classes.has(given)).length;
  return [
    hasOtherKey && "It was made for other samples or other labels than these.",
    !keys.size && !knowsGiven && "It does not say which data it was made for.",
    here.length < (audit.isServed ? changes.length : 1) && `Decisions on ids that are not here: ${count(changes.length - here.length)}.`,
    knowsGiven && differing && `Decisions on a sample that has another label here: ${count(differing)}.`,
    foreign && `Decisions on a class that is not here: ${count(foreign)}.`,
  ].filter(Boolean);
}

function isWanted(name, doubts) {
  const dialog = byId("question");
  byId("question-title").textContent = `Does ${name} belong to this data?`;
  fill(byId("question-doubts"), ...doubts.map((doubt) => element("li", {}, doubt)));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "import")));
}

function take({ changes, knowsGiven }) {
  let [absent, replaced] = [0, 0];
  for (const [part, id, decision] of changes) {
    const own = decisions[part].get(id);
    if (own && (own.word !== decision.word || own.label !== decision.label)) replaced += 1;
    if (!rowOfId.has(id)) absent += 1;
    else if (!knowsGiven) {
      const { label, tableRow } = sampleAt(rowOfId.get(id));
      Object.assign(decision, { given: label, row: tableRow });
    }
  }
  record(changes);
  go(view.place);
  toast(`Imported ${counted(changes.length, "decision")}.`
    + (absent ? ` Not on this page, but kept: ${count(absent)}.` : "")
    + (replaced ? ` Replaced: ${count(replaced)}; U undoes the import.` : ""));
}

async function upload(file) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    const found = fromCsv(text, audit.decisionsVersion);
    const doubts = doubtsAbout(found);
    if (!doubts.length || (await isWanted(file.name, doubts))) take(found);
  } catch (error) {
    toast(`Cannot import ${file.name}: ${error instanceof TypeError ? "it is not UTF-8 text" : error.message}.`);
  }
}

byId("export").onclick = download;
byId("import").onclick = () => byId("import-file").click();
byId("import-file").onchange = async ({ target }) => {
  await upload(target.files[0]);
  target.value = "";
};
