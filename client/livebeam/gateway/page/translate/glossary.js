// The glossary's editor. Each language pair has a glossary of its own.

import { byId, html } from "../common/dom.js";
import { count } from "../common/format.js";
import { load, save } from "../common/saved.js";

const rows = byId("glossary");
const glossaries = load("glossaries", {});
let pair;
let listener;

const whole = (typed) =>
  typed.map((terms) => terms.map((term) => term.trim())).filter((terms) => terms.every(Boolean));

/** The entries that have both of their terms, as [source, target]. */
export const entries = () => whole(glossaries[pair] ?? []);

/** It gets the source terms, in lower case, of the entries that came, went or changed. */
export function onChange(callback) {
  listener = callback;
}

/** Shows the glossary of the language pair with this name. */
export function use(name) {
  if (name === pair) return;
  pair = name;
  const typed = glossaries[pair]?.length ? glossaries[pair] : [["", ""]];
  rows.replaceChildren(...typed.map(newRow));
  rows.closest("details").hidden = false;
  showCount();
}

function read() {
  const before = entries();
  glossaries[pair] = [...rows.children].map((row) =>
    [...row.querySelectorAll("input")].map(({ value }) => value),
  );
  save("glossaries", glossaries);
  showCount();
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
  );
  return row;
}

function showCount() {
  const { length } = entries();
  const what = length ? count(length, "term") : "choose how terms are translated";
  byId("glossary-count").textContent = [pair, what].filter(Boolean).join(": ");
}

byId("add-term").addEventListener("click", () => {
  rows.appendChild(newRow(["", ""])).firstChild.focus();
});
rows.addEventListener("input", read);
