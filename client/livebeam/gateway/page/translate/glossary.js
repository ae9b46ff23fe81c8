// The glossary's editor. Each language pair has a glossary of its own.

import { byId, html } from "../common/dom.js";
import { count } from "../common/format.js";
import { GLOSSARIES, load, onSavedElsewhere, save } from "../common/saved.js";

const rows = byId("glossary");
let glossaries = load(GLOSSARIES, {});
let pair;
let listener;

/** The same for all spellings that the server takes for one term. */
const keyOf = (term) =>
  term.normalize("NFKC").trim().toLowerCase().replace(/\s+/g, " ").replace(/[’‘ʼ]/g, "'");

const isWhole = (terms) => terms.every((term) => term.trim());

/** The rows that have both of their terms, by their keys. Of several for one term, the last. */
function rowsInUse() {
  const whole = (glossaries[pair] ?? []).filter(isWhole);
  return new Map(whole.map((terms) => [keyOf(terms[0]), terms]));
}

/** Each is [source, target]. */
export const entries = () =>
  [...rowsInUse().values()].map((terms) => terms.map((term) => term.trim()));

export const targetsOf = (sources) =>
  entries().flatMap(([source, target]) => (sources.includes(source) ? [target] : []));

/** It gets the source terms, in lower case, of the entries that came, went or changed. */
export function onChange(callback) {
  listener = callback;
}

/** Shows the glossary of the language pair with this name. */
export function use(name) {
  if (name === pair) return;
  pair = name;
  showRows();
  rows.closest("details").hidden = false;
}

function showRows() {
  const typed = glossaries[pair]?.length ? glossaries[pair] : [["", ""]];
  rows.replaceChildren(...typed.map(newRow));
  showUse();
}

function read() {
  const before = entries();
  glossaries[pair] = [...rows.querySelectorAll(".term")].map((row) =>
    [...row.querySelectorAll("input")].map(({ value }) => value),
  );
  save(GLOSSARIES, glossaries);
  showUse();
  reportChanges(before);
}

function reportChanges(before) {
  const changed = [...missing(before, entries()), ...missing(entries(), before)];
  if (changed.length) listener(changed.map(([source]) => source.toLowerCase()));
}

function missing(some, others) {
  const known = new Set(others.map((terms) => terms.join("\n")));
  return some.filter((terms) => !known.has(terms.join("\n")));
}

function newRow([source, target]) {
  const term = (label, placeholder, value) =>
    html("input", { "aria-label": label, placeholder, value, dir: "auto", autocomplete: "off" });
  const remove = () => {
    row.remove();
    byId("add-term").focus();
    read();
  };
  const row = html(
    "div",
    { class: "term" },
    term("Source term", "Term", source),
    html("span", { "aria-hidden": true }, "→"),
    term("Required translation", "Translation", target),
    html("button", { type: "button", "aria-label": "Remove this term", onclick: remove }, "×"),
    html("p", { class: "quiet", hidden: "" }, "Not used: a row below has the same term."),
  );
  return row;
}

function showUse() {
  const used = new Set(rowsInUse().values());
  const notes = rows.querySelectorAll(".term p");
  glossaries[pair]?.forEach((terms, at) => (notes[at].hidden = !isWhole(terms) || used.has(terms)));
  const what = used.size ? count(used.size, "term") : "choose how terms are translated";
  byId("glossary-count").textContent = [pair, what].filter(Boolean).join(": ");
}

byId("add-term").addEventListener("click", () => {
  rows.appendChild(newRow(["", ""])).firstChild.focus();
});
rows.addEventListener("input", read);
onSavedElsewhere(GLOSSARIES, () => {
  const before = entries();
  glossaries = load(GLOSSARIES, {});
  showRows();
  reportChanges(before);
});
