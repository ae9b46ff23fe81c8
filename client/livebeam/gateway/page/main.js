// Shows the view that the address names, and keeps it in step with the server. Each view has `enter`
// and `leave`.

import * as captions from "./captions/view.js";
import { isServing } from "./common/api.js";
import * as controls from "./common/controls.js";
import { pause } from "./common/latest.js";
import { clearFailure, shownFailure } from "./common/notice.js";
import { described, takesSpeech } from "./common/server.js";
import * as score from "./score/view.js";
import * as translate from "./translate/view.js";
import * as tree from "./tree/view.js";

const WATCH_MS = 2000;
const VIEWS = new Map(Object.entries({ translate, captions, tree, score }));
let current;

function route() {
  const asked = location.hash.slice(1);
  const name = VIEWS.has(asked) ? asked : "translate";
  for (const element of document.querySelectorAll("[data-views]")) {
    element.hidden = !element.dataset.views.split(" ").includes(name);
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  current?.leave();
  clearFailure();
  current = VIEWS.get(name);
  current.enter();
}

const summaryOf = (models) =>
  JSON.stringify(models, (name, value) => (name === "activity" ? undefined : value));

/** Starts the view again when the server is back, or has other models. */
async function watch(known) {
  // The server logs each description, so one is asked for only when there is cause.
  let hasCause = false;
  let explained;
  addEventListener("focus", () => (hasCause = true));
  for (;;) {
    const failure = shownFailure;
    await pause(WATCH_MS);
    if (document.hidden || !(await isServing())) {
      hasCause = true;
      continue;
    }
    if (!hasCause && (!failure || failure === explained)) continue;
    const server = await described(true).catch(() => undefined);
    if (!server) continue;
    const isNew = summaryOf(server.models) !== known;
    [known, hasCause, explained] = [summaryOf(server.models), false, failure];
    if (isNew) await controls.refill();
    if (isNew || (failure === shownFailure && failure?.reason === "UNAVAILABLE")) {
      clearFailure();
      (current.recover ?? current.enter)();
    }
  }
}

addEventListener("hashchange", route);
route();
// If the server cannot be reached, the view says so.
const { models } = await described().catch(() => ({ models: [] }));
if (!location.hash && models.length && models.every(takesSpeech)) location.replace("#captions");
watch(summaryOf(models));
