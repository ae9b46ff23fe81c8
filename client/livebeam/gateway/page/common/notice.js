// The one place where the page says that something failed. It stands by the field to blame.

import { CallError } from "./api.js";
import { byId } from "./dom.js";
import { reworded } from "./wording.js";

const TITLES = {
  UNAVAILABLE: "The server is down.",
  BUSY: "The server is busy.",
  DEADLINE_EXCEEDED: "The server took too long.",
  INTERNAL: "The server failed.",
  UNKNOWN: "The server failed.",
  NO_MODEL: "There is no model.",
};
const notice = byId("notice");

export function showFailure(error, retry) {
  if (!(error instanceof CallError)) throw error;
  const title = error.title ?? TITLES[error.reason] ?? "The server refused the request.";
  const place = placeFor(error.field);
  if (notice.previousElementSibling !== place) place.after(notice);
  if (place.closest("details")) place.closest("details").open = true;
  notice.hidden = false;
  byId("notice-title").textContent = title;
  byId("notice-text").textContent = reworded(error.message);
  byId("retry").hidden = !retry;
  byId("retry").onclick = () => {
    clearFailure();
    retry();
  };
  notice.scrollIntoView({ block: "nearest" });
}

export function clearFailure() {
  notice.hidden = true;
}

/** An element's `data-blame` lists the request's fields that it sets, or "any" for all others. */
function placeFor(field) {
  const places = [...document.querySelectorAll("[data-blame]")].filter(
    (place) => !place.closest("[hidden], #controls:not(.loaded)"),
  );
  const placeOf = (name) => places.find(({ dataset }) => dataset.blame.split(" ").includes(name));
  return placeOf(field) ?? placeOf("any");
}
