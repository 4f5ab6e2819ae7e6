// Samples side by side, each with a tick, and a cursor for the keyboard.

import { element, fill } from "page/dom.js";
import { emit } from "page/events.js";
import { decisionBadges, drawPreview } from "page/sample.js";
import { zoom } from "page/zoom.js";

/** `caption` gives the nodes under a sample. A sample of the test set cannot be ticked. */
export function drawTiles(samples, ticked, caption) {
  let cursor = Math.max(samples.findIndex((sample) => ticked.has(sample)), 0);

  function toggle(at) {
    cursor = at;
    if (!ticked.delete(samples[at]) && !samples[at].isTest) ticked.add(samples[at]);
    emit("ticked");
  }
  function step(by) {
    if (!samples[cursor + by]) return;
    cursor += by;
    tiles[cursor].scrollIntoView({ block: "nearest" });
    emit("ticked");
  }
  const tiles = samples.map((sample, at) =>
    element("figure", { className: "tile", role: "checkbox", onclick: ({ target }) => target.closest("button") || toggle(at) },
      !sample.isTest && element("span", { className: "tick" }),
      element("button", { className: "enlarge", ariaLabel: "Zoom", tabIndex: -1, onclick: () => zoom(sample) }),
      drawPreview(sample),
      element("figcaption", {})));
  const columns = () => tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
  return {
    node: element("div", { className: "tiles" }, ...tiles),
    current: () => samples[cursor],
    refresh() {
      tiles.forEach((tile, at) => {
        tile.ariaChecked = String(ticked.has(samples[at]));
        tile.classList.toggle("cursor", at === cursor);
        fill(tile.lastChild, ...caption(samples[at]), ...decisionBadges(samples[at]));
      });
    },
    actions: {
      toggle: () => toggle(cursor),
      zoom: () => zoom(samples[cursor]),
      left: () => step(-1),
      right: () => step(1),
      up: () => step(-columns()),
      down: () => step(columns()),
    },
  };
}
