// Drawing a sample's content, and what has been decided about it.

import { withContent } from "page/contents.js";
import { decisionOn } from "page/decisions.js";
import { badge, element, fill } from "page/dom.js";
import { decisionText } from "page/words.js";

const cellRow = ([name, value]) => element("tr", {}, element("th", { scope: "row" }, name), element("td", { dir: "auto" }, value));

export function drawImage({ image, format = "webp" }, alt = "") {
  return element("img", { src: `data:image/${format};base64,${image}`, alt, draggable: false });
}

function parts(content, sample) {
  return [
    content.image && drawImage(content, sample.id),
    content.text && element("blockquote", { dir: "auto" }, content.text),
    content.cells && element("table", { className: "cells" }, ...content.cells.map(cellRow)),
    content.problem && element("p", { className: "hint" }, content.problem),
  ];
}

export function drawPreview(sample) {
  const box = element("div", { className: "content" });
  withContent(sample.row, "preview", (content) => fill(box, ...parts(content, sample)));
  return box;
}

/** The preview stands in until the whole has come. */
export function drawWhole(sample) {
  const box = element("div", { className: "content" });
  let isWhole = false;
  withContent(sample.row, "whole", (content) => {
    isWhole = true;
    const note = content.cut && element("p", { className: "hint" }, "This file holds only the start. anne review shows the whole.");
    fill(box, ...parts(content, sample), note);
  });
  withContent(sample.row, "preview", (content) => isWhole || fill(box, ...parts(content, sample)));
  return box;
}

export function decisionBadges(sample) {
  const [own, copy] = [decisionOn("labels", sample), decisionOn("copies", sample)];
  return [
    sample.isTest && badge("Test set", "given"),
    own && badge(decisionText(own), own.word),
    copy && badge(copy.word === "keep" ? "Copy that stays" : "Dropped as a copy", copy.word),
  ].filter(Boolean);
}
