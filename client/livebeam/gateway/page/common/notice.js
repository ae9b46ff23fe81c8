// Shows failures and warnings, in the page's own words. A failure stands by the field to blame.

import { CallError } from "./api.js";
import { byId, html } from "./dom.js";

const TITLES = {
  UNAVAILABLE: "The server is down.",
  BUSY: "The server is busy.",
  DEADLINE_EXCEEDED: "The server took too long.",
  INTERNAL: "The server failed.",
  UNKNOWN: "The server failed.",
  MODEL_FAILED: "A model could not be loaded.",
  NO_MODEL: "There is no model.",
};
// The server's messages name the options of its API. The page has other names, and lacks most.
const REWORDINGS = [
  [/(?:;|, but) ban_unknown makes it find other words/, ""],
  [/cut at max_tokens \((\d+)\)/, "cut at $1 tokens"],
  [/, or let it be split\./, "."],
  [/ when it is not split/, ""],
  [/ in one segment,/, ","],
  [/^(?:prefix|required_phrases|glossary|explain|text|choices): /, ""],
  [/the choice at index \d+(?:, ("\0\d+"),| \(.*?\))/, (_, quote) => quote ?? "a choice"],
  [/, min_tokens \d+/, ""],
  [/\bmax_tokens (\d+)/, "at most $1 tokens"],
  [/\bmax_tokens\b/, "the server's limit on length"],
  [/^prefix\b|\bprefix(?= ['"“])/, "your pick"],
  [/required phrases, glossary included|required phrases/, "glossary terms"],
  [/required phrase/g, "glossary term"],
  [/^explain needs(.*?); .*/, "showing the matches needs$1; use fewer or shorter lines"],
  [/\bbeam_width\b/, "the beam width"],
  [/\bsource_language\b/, "the source language"],
  [/\btarget_languages?\b/, "the target language"],
  [/\blikely_words\b/, "the likely words"],
  [/^(text|glossary|model) (?=must|has)/, "the $1 "],
];
const notice = byId("notice");

/** The error that is on show, if one is. */
export let shownFailure;

export function showFailure(error, retry) {
  if (!(error instanceof CallError)) throw error;
  const title = error.title ?? TITLES[error.reason] ?? "The server refused the request.";
  const place = placeFor(error.field);
  if (notice.previousElementSibling !== place) place.after(notice);
  if (place.closest("details")) place.closest("details").open = true;
  notice.hidden = false;
  shownFailure = error;
  byId("notice-title").textContent = title;
  byId("notice-text").replaceChildren(...reworded(error.message));
  byId("retry").hidden = !retry;
  byId("retry").onclick = () => {
    clearFailure();
    retry();
  };
  notice.scrollIntoView({ block: "nearest" });
}

export function clearFailure() {
  notice.hidden = true;
  shownFailure = undefined;
}

export function showWarnings(list, warnings) {
  const messages = new Set(warnings.map(({ message }) => message));
  list.replaceChildren(...[...messages].map((message) => html("li", {}, ...reworded(message))));
}

/** An element's `data-blame` lists the request's fields that it sets, or "any" for all others. */
function placeFor(field) {
  const places = [...document.querySelectorAll("[data-blame]")].filter(
    (place) => !place.closest("[hidden], #controls:not(.loaded)"),
  );
  const placeOf = (name) => places.find(({ dataset }) => dataset.blame.split(" ").includes(name));
  return placeOf(field) ?? placeOf("any");
}

/** Returns nodes. What a message quotes is the user's own text, and is left alone. */
function reworded(message) {
  const quotes = [];
  const masked = message.replace(/(?<=^|\s)(['"]).*?\1(?=$|[\s,;.])/g, (quote) => {
    quotes.push(quote);
    return `"\0${quotes.length - 1}"`;
  });
  return REWORDINGS.reduce((text, [said, meant]) => text.replace(said, meant), masked)
    .replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())
    .split(/`([^`]+)`/)
    .map((piece) => piece.replace(/"\0(\d+)"/g, (_, index) => quotes[index]))
    .map((piece, at) => (at % 2 ? html("code", {}, piece) : piece));
}
