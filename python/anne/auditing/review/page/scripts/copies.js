// The stage for a group of duplicates: which of them stay. Their labels are not its business.

import { audit } from "page/audit.js";
import { change, currentLabel, decisionOn, isDropped } from "page/decisions.js";
import { badge, button, element, fill } from "page/dom.js";
import { relabel } from "page/labelling.js";
import { decide, isDone, move, moveToOpen, samplesOf, view } from "page/queue.js";
import { drawTiles } from "page/tiles.js";
import { count, idText, labelText } from "page/words.js";

/** What was decided; else none if the test set has a copy; else one whose label a person checked. */
function keepers(group, own, shown) {
  if (isDone(group)) return own.filter((sample) => decisionOn("copies", sample).word === "keep");
  if (group.inTest) return [];
  const left = shown.filter((sample) => !isDropped(sample));
  return [left.find((sample) => decisionOn("labels", sample)) ?? left[0]].filter(Boolean);
}

export function copiesStage() {
  const group = view.items[view.at];
  const samples = samplesOf(group);
  const own = samples.filter(({ isTest }) => !isTest);
  const shown = samples.filter((sample, at) => at < audit.mostCopiesShown || sample === own[0]);
  const ticked = new Set(keepers(group, own, shown));
  const tiles = drawTiles(shown, ticked, caption);
  const badges = element("div", { className: "badges" });

  function keepOnly(kept) {
    decide(own.map((sample) => change("copies", sample, kept.has(sample) ? "keep" : "drop")), [group]);
    moveToOpen(view.at + 1);
  }
  function relabelOne(sample) {
    relabel([sample], shown.map(currentLabel), (changes) => decide(changes, [group]));
  }
  function caption(sample) {
    return [
      element("b", { dir: "auto" }, labelText(currentLabel(sample))),
      element("small", {}, idText(sample.id)),
      !sample.isTest && element("div", { className: "choices" },
        button("Keep only this", () => keepOnly(new Set([sample])), "decides"),
        button("Relabel…", () => relabelOne(sample))),
    ];
  }
  const hint = [
    group.inTest ? "The test set has a copy, so training on any of these would leak it." : "The ticked ones stay.",
    shown.length < samples.length && `These are the first ${shown.length}. Only “Keep all” keeps the others.`,
  ];
  const title = `${count(samples.length)} ${group.exact ? "exact" : "near"} copies`;
  const [next, previous] = [() => move(view.at + 1), () => move(view.at - 1)];
  return {
    nodes: [
      element("div", { className: "heading" },
        element("div", {}, element("h2", {}, title), element("p", { className: "hint" }, hint.filter(Boolean).join(" "))), badges),
      element("div", { className: "copies" }, tiles.node),
    ],
    captions: () => ({
      accept: ticked.size ? `Keep ${ticked.size === 1 ? "this one" : `these ${count(ticked.size)}`}, drop the rest` : "Keep none",
      keep: "Keep all",
      relabel: "Relabel…",
      drop: "Drop all",
    }),
    refresh() {
      const differ = new Set(samples.map(currentLabel).filter(Boolean)).size > 1;
      fill(badges, differ && badge("Their labels differ", "given"), isDone(group) ? badge("Decided", "keep") : badge("Not decided"));
      tiles.refresh();
    },
    actions() {
      const current = tiles.current();
      return {
        ...tiles.actions,
        accept: () => keepOnly(ticked),
        keep: () => keepOnly(new Set(own)),
        drop: () => keepOnly(new Set()),
        only: !current.isTest && (() => keepOnly(new Set([current]))),
        relabel: !current.isTest && (() => relabelOne(current)),
        clear: isDone(group) && (() => decide(own.map((sample) => change("copies", sample)), [group])),
        next, previous, down: next, up: previous,
      };
    },
  };
}
