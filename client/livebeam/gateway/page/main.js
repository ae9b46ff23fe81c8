// Shows the view that the address names. Each view has `enter` and `leave`.

import * as captions from "./captions/view.js";
import { clearFailure } from "./common/notice.js";
import { described, takesSpeech } from "./common/server.js";
import * as score from "./score/view.js";
import * as translate from "./translate/view.js";
import * as tree from "./tree/view.js";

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

addEventListener("hashchange", route);
route();
// If the server cannot be reached, the view says so.
const { models } = await described().catch(() => ({ models: [] }));
if (!location.hash && models.length && models.every(takesSpeech)) location.replace("#captions");
