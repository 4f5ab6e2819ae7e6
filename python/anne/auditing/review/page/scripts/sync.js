// Keeps the decisions on the server, and follows its ranking and other tabs' decisions.

import { audit } from "page/audit.js";
import { adopt, saveWith } from "page/decisions.js";
import { alarm, toast } from "page/dom.js";
import { emit } from "page/events.js";
import { ask } from "page/requests.js";
import { counted } from "page/words.js";

const POLL_MS = { idle: 1500, ranking: 250 };
const NEVER_SAVABLE = 422;

/** The changes that the server has not confirmed, oldest first. */
export const unsaved = [];
let revision = null;
let wake = () => {};
let isFetchingRanking = false;

export const isRankingCurrent = () => !unsaved.length && audit.ranking.revision === revision;

async function fetchRanking() {
  isFetchingRanking = true;
  const ranking = await ask("ranking").catch(() => null); // The next exchange tries again.
  isFetchingRanking = false;
  if (!ranking) return;
  audit.ranking = ranking;
  emit("ranked");
}

/** Only one runs at a time, so changes arrive in order and no reply is out of date. */
async function exchange() {
  const changes = [...unsaved];
  try {
    const reply = await ask("decisions", { changes, revision });
    unsaved.splice(0, changes.length);
    revision = reply.revision;
    if (reply.decisions) adopt(reply.decisions, unsaved);
    if (reply.ranked !== audit.ranking.revision && !isFetchingRanking) fetchRanking();
    alarm(reply.problem ?? "");
    return true;
  } catch (error) {
    if (error.status === NEVER_SAVABLE) {
      unsaved.splice(0, changes.length);
      revision = null; // So that the next reply takes them off the page.
      toast(`Not saved: ${counted(changes.length, "decision")}. ${error.message}`);
      return true;
    }
    const atRisk = ` Not saved: ${counted(unsaved.length, "decision")}. Export, then import there, to keep them.`;
    alarm(error.message + (unsaved.length ? atRisk : ""));
    return false;
  } finally {
    emit("saved");
  }
}

async function keepExchanging(isConnected) {
  for (;;) {
    if (!isConnected || !unsaved.length) {
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, isConnected && !isRankingCurrent() ? POLL_MS.ranking : POLL_MS.idle);
      });
    }
    isConnected = await exchange();
  }
}

export async function keepOnServer() {
  saveWith((changes) => {
    for (const each of changes) unsaved.push(each);
    wake();
  });
  addEventListener("beforeunload", (event) => unsaved.length && event.preventDefault());
  keepExchanging(await exchange());
}
