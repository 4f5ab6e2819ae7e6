// Drawing samples. The user's text only ever goes into text nodes.

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const labelText = (label) => label ?? "no label";
const idText = ({ id }) => (/^\d+$/.test(id) ? `id ${id}` : id);
// An estimate is never certain, so it is not rounded to 0% or 100%.
const percent = (share) => (share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child));
  return node;
}

const badge = (text, tone = "") => element("span", { className: `badge ${tone}` }, text);
const picture = (sample) => sample.image && element("img", { src: `data:image/webp;base64,${sample.image}`, alt: sample.id });
const cellRow = ([name, value]) => element("tr", {}, element("th", {}, name), element("td", { dir: "auto" }, value));
const cells = (sample) => sample.cells && element("blockquote", {}, element("table", {}, ...sample.cells.map(cellRow)));
const content = (sample) => picture(sample) || cells(sample) || (sample.text && element("blockquote", { dir: "auto" }, sample.text));

function drawRow(item) {
  const sample = audit.samples[item.row];
  const decision = decisions.get(sample.id);
  const target = decision?.label ?? sample.suggested;
  const title = labelText(sample.label) + (target && target !== sample.label ? ` → ${target}` : "");
  const figure = item.group ? `group ${item.group.number}` : sample.probability != null && percent(sample.probability);
  return element("div", { className: "row" },
    picture(sample),
    element("div", {}, element("b", {}, title), element("small", {}, sample.text?.slice(0, 100) ?? idText(sample))),
    decision ? badge(decision.word, decision.word) : element("small", {}, figure));
}

function describeDecision({ word, label }) {
  return { accept: `Accepted: ${label}`, relabel: `Relabelled: ${label}`, keep: "Kept", drop: "Dropped" }[word];
}

function drawFacts(item, sample) {
  const decision = decisions.get(sample.id);
  const label = (role, text, tone) => element("div", { className: tone }, element("small", {}, role), element("b", {}, text));
  const chance = element("i", { style: `width: ${100 * sample.probability}%` });
  const { group } = item;
  return element("div", { className: "facts" },
    element("code", {}, idText(sample)),
    element("div", { className: "labels" },
      label("Given", labelText(sample.label), sample.suggested ? "given" : ""),
      sample.suggested && element("span", {}, "→"),
      sample.suggested && label("Suggested", sample.suggested, "suggested")),
    sample.probability != null && element("div", {},
      element("b", {}, percent(sample.probability)), " likely that the given label is wrong",
      element("div", { className: "meter" }, chance)),
    element("div", { className: "badges" },
      decision ? badge(describeDecision(decision), decision.word) : badge("Not decided"),
      group?.conflicting && badge("Its copies’ labels differ", "given"),
      group?.inTest && badge("Also in the test set", "drop")));
}

function drawNeighbour(other, similarity, sample) {
  const tone = other.label === sample.suggested ? "suggested" : sample.suggested && other.label === sample.label ? "given" : "";
  const decision = !other.test && decisions.get(other.id);
  const remark = other.test ? "Test set" : decision && describeDecision(decision);
  return element("figure", { className: tone, title: other.id },
    content(other),
    element("figcaption", {},
      element("b", {}, labelText(other.label)),
      element("small", {}, `similarity ${similarity.toFixed(2)}`),
      element("small", {}, idText(other)),
      remark && element("small", {}, remark)));
}

function drawCase(item) {
  const sample = audit.samples[item.row];
  const others = item.near.map((row) => audit.samples[row]);
  const having = (label) => others.filter((other) => other.label === label).length;
  let title = "Nearest neighbours";
  let remark = `${having(sample.label)} of ${others.length} with the given label`;
  if (sample.suggested) {
    const agreeing = `${having(sample.suggested)} of ${others.length} with the suggested label`;
    remark = sample.label ? `${agreeing}, ${having(sample.label)} with the given one` : agreeing;
  }
  if (item.group) {
    title = item.group.exact ? "Exact copies" : "Near copies";
    remark = others.length < item.group.size - 1 && `the first ${others.length} of ${count(item.group.size - 1)}`;
  }
  return [
    element("div", { className: "subject" }, content(sample), drawFacts(item, sample)),
    element("h3", {}, title, element("small", {}, remark)),
    element("div", { className: `near ${audit.kind}` },
      ...others.map((other, at) => drawNeighbour(other, item.similarity[at], sample))),
  ];
}

let toastTimer;
function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 1500 + 50 * text.length);
}

/** Asks for a class, with those in `likely` first. What is typed may also name a new one. */
function pickLabel(likely, chosen) {
  const [dialog, search, list] = ["picker", "picker-search", "picker-choices"].map(byId);
  const known = new Set(audit.classes);
  const added = [...decisions.values()].map((decision) => decision.label);
  const all = [...new Set([...likely, ...known, ...added])].filter((label) => label);
  let choices = [];
  let at = 0;

  function choose(label) {
    dialog.close();
    search.blur();
    chosen(label);
  }
  function draw() {
    list.replaceChildren(...choices.map((label, position) =>
      element("div", { ariaCurrent: position === at ? "true" : null, onclick: () => choose(label) },
        known.has(label) ? label : `${label} (new class)`)));
    list.children[at]?.scrollIntoView({ block: "nearest" });
  }
  search.oninput = () => {
    const typed = search.value.trim();
    const query = typed.toLowerCase();
    const rank = (label) => (label === typed ? 0 : label.toLowerCase() === query ? 1 : label.toLowerCase().startsWith(query) ? 2 : 3);
    choices = all.filter((label) => label.toLowerCase().includes(query)).sort((a, b) => rank(a) - rank(b)).slice(0, 100);
    if (typed && !choices.includes(typed)) choices.push(typed);
    at = 0;
    draw();
  };
  search.onkeydown = (event) => {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    event.stopPropagation();
    if (!step) return choose(choices[at]);
    at = (at + step + choices.length) % choices.length;
    draw();
  };
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  search.value = "";
  dialog.showModal();
  search.oninput();
}
