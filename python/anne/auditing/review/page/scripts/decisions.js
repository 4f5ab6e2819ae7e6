// The reviewer's decisions. What a label should be and which copy stays are separate.

import { emit } from "page/events.js";

/** Each maps an id to {word, given, label, row}, and may hold ids that this page lacks. */
export const decisions = { labels: new Map(), copies: new Map() };

const undoable = [];
let save;

/** `saver` gets every change, as a list of [part, id, decision or null]. */
export function saveWith(saver) {
  save = saver;
}

function put(changes) {
  for (const [part, id, decision] of changes) {
    if (decision) decisions[part].set(id, decision);
    else decisions[part].delete(id);
  }
}

/** Takes the decisions that are stored, and then any changes that are not yet. */
export function adopt(stored, unsaved = []) {
  for (const part of Object.keys(decisions)) decisions[part] = new Map(stored[part]);
  put(unsaved);
  emit("decided");
}

function commit(changes) {
  put(changes);
  save(changes);
  emit("decided");
}

/** One step for `undo`, which hands `origin` back. */
export function record(changes, origin) {
  undoable.push({ before: changes.map(([part, id]) => [part, id, decisions[part].get(id) ?? null]), origin });
  commit(changes);
}

export const canUndo = () => undoable.length > 0;

export function undo() {
  const { before, origin } = undoable.pop();
  commit(before);
  return origin;
}

/** With no `word`, the change that clears the decision. */
export function change(part, sample, word, label = null) {
  return [part, sample.id, word ? { word, given: sample.label, label, row: sample.tableRow } : null];
}

export const decisionOn = (part, sample) => (sample.isTest ? undefined : decisions[part].get(sample.id));
export const currentLabel = (sample) => decisionOn("labels", sample)?.label ?? sample.label;
export const isDropped = (sample) => Object.keys(decisions).some((part) => decisionOn(part, sample)?.word === "drop");
export const isSettled = (sample) => Boolean(decisionOn("labels", sample)) || isDropped(sample);
export const decidedIds = () => new Set([...decisions.labels.keys(), ...decisions.copies.keys()]);
