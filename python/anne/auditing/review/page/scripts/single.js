// The stage for one sample, with its neighbours.

import { audit, sampleAt } from "page/audit.js";
import { prefetch, withContent } from "page/contents.js";
import { change, currentLabel, decisionOn } from "page/decisions.js";
import { badge, element, fill, meter } from "page/dom.js";
import { accepting, dropping, keeping, relabel } from "page/labelling.js";
import { decide, move, moveToOpen, view } from "page/queue.js";
import { decisionBadges, drawPreview, drawWhole } from "page/sample.js";
import { count, doubtText, idText, labelText } from "page/words.js";
import { zoom } from "page/zoom.js";

const LONG_LABEL = 30;

const toneOf = (label, sample) => (label && label === sample.suggested ? "suggested" : label === sample.label ? "given" : "");

function drawLabel(key, role, text, tone) {
  return element("div", { className: tone },
    element("small", {}, element("kbd", {}, key), role),
    element("b", { dir: "auto", className: text.length > LONG_LABEL ? "long" : "" }, text));
}

/** Each label with its number of votes, and the first of those who cast them. */
function drawVotes(sample) {
  const box = element("div", { className: "votes" });
  const line = ([label, many, names]) =>
    element("div", { className: toneOf(label, sample) },
      element("b", {}, element("bdi", {}, label), ` × ${count(many)}`),
      element("small", {}, names.join(", "), many > names.length && ", …"));
  withContent(sample.row, "preview", ({ votes }) => votes && fill(box, ...(votes.length ? votes.map(line) : [element("small", {}, "No votes")])));
  return box;
}

function drawFacts(sample, badges) {
  const isLikely = !sample.label || sample.probability > 0.5;
  return element("div", { className: "facts" },
    element("div", { className: "labels" },
      drawLabel("K", "Given", labelText(sample.label), isLikely ? "given" : ""),
      sample.suggested && drawLabel("A", isLikely ? "Suggested" : "Likeliest other", sample.suggested, isLikely ? "suggested" : "unlikely")),
    sample.probability != null && element("div", { className: "chance" },
      element("b", {}, doubtText(sample)),
      sample.rank ? " among the labels most likely to be wrong" : " likely that the given label is wrong",
      !sample.rank && meter(sample.probability)),
    drawVotes(sample),
    element("div", { className: "about" }, element("code", {}, idText(sample.id)), badges));
}

function drawNeighbour(other, similarity, sample) {
  const label = currentLabel(other);
  return element("figure", { className: toneOf(label, sample), onclick: () => zoom(other) },
    drawPreview(other),
    element("figcaption", {},
      element("b", { dir: "auto" }, labelText(label)),
      element("small", {}, `similarity ${similarity.toFixed(2)}`),
      element("small", {}, idText(other.id)),
      ...decisionBadges(other)));
}

function drawNeighbours(sample, others, similarity) {
  const having = (label) => others.filter((other) => currentLabel(other) === label).length;
  const remarks = [
    sample.label && `${having(sample.label)} with the given label`,
    sample.suggested && `${having(sample.suggested)} with the suggested one`,
  ];
  return [
    element("h3", {}, `${others.length} nearest neighbours`, element("small", {}, remarks.filter(Boolean).join(", "))),
    element("div", { className: "near" }, ...others.map((other, at) => drawNeighbour(other, similarity[at], sample))),
  ];
}

export function singleStage() {
  const row = view.items[view.at];
  const sample = sampleAt(row);
  const [badges, neighbours] = [element("div", { className: "badges" }), element("section", {})];
  const content = drawWhole(sample);
  content.onclick = ({ target }) => target.matches("img") && zoom(sample);
  let others = [];
  withContent(row, "preview", ({ near = [], similarity }) => {
    others = near.map(sampleAt);
    if (others.length) fill(neighbours, ...drawNeighbours(sample, others, similarity));
  });
  view.items.slice(view.at + 1, view.at + 3).forEach(prefetch);

  function settle(changes) {
    decide(changes, [row]);
    moveToOpen(view.at + 1);
  }
  const likely = () => [sample.suggested, ...others.map(currentLabel)].filter((label) => label !== sample.label);
  const [next, previous] = [() => move(view.at + 1), () => move(view.at - 1)];
  return {
    nodes: [element("div", { className: "subject" }, drawFacts(sample, badges), content), neighbours],
    captions: () => ({ accept: "Accept suggestion", keep: "Keep label", relabel: "Relabel…", drop: "Drop" }),
    refresh() {
      const reason = audit.outlierReasons[row];
      const decided = decisionBadges(sample);
      fill(badges, reason && badge(`Outlier: ${reason}`, "given"), ...(decided.length ? decided : [badge("Not decided")]));
    },
    actions: () => ({
      accept: sample.suggested && (() => settle([accepting(sample)])),
      keep: () => settle([keeping(sample)]),
      drop: () => settle([dropping(sample)]),
      relabel: () => relabel([sample], likely(), settle),
      clear: decisionOn("labels", sample) && (() => decide([change("labels", sample)], [row])),
      zoom: () => zoom(sample),
      next, previous, right: next, left: previous, down: next, up: previous,
    }),
  };
}
