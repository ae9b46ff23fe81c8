// The glossary's editor.

import { byId, html } from "./dom.js";
import { count } from "./format.js";

const rows = byId("glossary");

/** The entries that have both of their terms, as [source, target]. */
export function entries() {
  return [...rows.children]
    .map((row) => [...row.querySelectorAll("input")].map((input) => input.value.trim()))
    .filter((terms) => terms.every(Boolean));
}

export function onChange(listener) {
  rows.addEventListener("input", listener);
}

function addRow() {
  const term = (label, placeholder) =>
    html("input", { "aria-label": label, placeholder, dir: "auto" });
  const remove = () => {
    row.remove();
    byId("add-term").focus();
    rows.dispatchEvent(new Event("input"));
  };
  const row = html(
    "div",
    { class: "term" },
    term("Source term", "Term"),
    html("span", { "aria-hidden": true }, "→"),
    term("Required translation", "Translation"),
    html("button", { type: "button", "aria-label": "Remove this term", onclick: remove }, "×"),
  );
  rows.append(row);
  return row;
}

function showCount() {
  const { length } = entries();
  byId("glossary-count").textContent = length
    ? count(length, "term")
    : "choose how terms are translated";
}

byId("add-term").addEventListener("click", () => addRow().firstChild.focus());
onChange(showCount);
addRow();
showCount();
