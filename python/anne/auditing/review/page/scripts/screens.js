// The header, and which screen is on show.

import { audit } from "page/audit.js";
import { decidedIds, decisions } from "page/decisions.js";
import { byId } from "page/dom.js";
import { on } from "page/events.js";
import { QUEUES } from "page/place.js";
import { go, view } from "page/queue.js";
import { unsaved } from "page/sync.js";
import { count } from "page/words.js";

const links = document.querySelectorAll("nav a");

function show() {
  const { screen, grid } = view.place;
  const main = QUEUES[screen] ? "review" : screen;
  for (const each of document.querySelectorAll("main")) each.hidden = each.id !== main;
  for (const link of links) link.ariaCurrent = link.hash === `#${screen}` ? "page" : null;
  document.body.dataset.screen = screen;
  byId("review").classList.toggle("grid", grid);
}

function drawCounts() {
  const { suspects, outliers, unlabelled } = audit.ranking.queues;
  const totals = { suspects: suspects.total, outliers: outliers.total, unlabelled: unlabelled.total, duplicates: audit.groupCount, decided: decisions.labels.size };
  for (const link of links) {
    const total = totals[link.hash.slice(1)];
    if (total !== undefined) link.querySelector("small").textContent = count(total);
  }
  const tally = `${count(decidedIds().size)} ${audit.isServed ? "saved" : "decided"}`;
  byId("tally").textContent = unsaved.length ? `Saving ${count(unsaved.length)}…` : tally;
}

byId("summary").onclick = ({ target }) => {
  const { given, suggested } = target.closest("button")?.dataset ?? {};
  const { classes } = audit.ranking;
  if (given) go({ screen: "suspects", given: classes[given], suggested: classes[suggested], grid: true });
};
byId("warnings")?.querySelector("button").addEventListener("click", () => byId("warnings").classList.add("read"));

on("moved", show);
on("moved decided saved ranked", drawCounts);
// Jinja has escaped the user's text in it, as in the page itself.
on("ranked", () => (byId("summary").innerHTML = audit.ranking.summaryHtml));
