// Making elements. The user's text only ever goes into text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...children.filter(Boolean));
export const badge = (text, tone = "") => element("span", { className: `badge ${tone}` }, text);
export const button = (text, onclick, className = "") => element("button", { onclick, className }, text);
export const meter = (share) => element("div", { className: "meter" }, element("i", { style: `width: ${100 * share}%` }));

let toastTimer;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 1500 + 50 * text.length);
}

/** A message that stays until it is replaced, or cleared with "". */
export function alarm(text) {
  Object.assign(byId("alarm"), { textContent: text, hidden: !text });
}
