// A glossary's editor. Glossaries are saved by name, such as that of a language pair.

import { html } from "./dom.js";
import { count } from "./format.js";
import { GLOSSARIES, load, onSavedElsewhere, save } from "./saved.js";

let glossaries = load(GLOSSARIES, {});
const editors = [];

/** The same for all spellings that the server takes for one term. */
const keyOf = (term) =>
  term.normalize("NFKC").trim().toLowerCase().replace(/\s+/g, " ").replace(/[’‘ʼ]/g, "'");

const isWhole = (terms) => terms.every((term) => term.trim());

class Glossary {
  #name;
  #listener = () => {};
  #rows;
  #adder;
  #count;

  /** `card` is a details element like the translator's. */
  constructor(card) {
    this.card = card;
    [this.#count, this.#rows, this.#adder] = ["summary span", ":scope > div", ":scope > button"].map(
      (selector) => card.querySelector(selector),
    );
    this.#adder.addEventListener("click", () => {
      this.#rows.appendChild(this.#newRow(["", ""])).firstChild.focus();
    });
    this.#rows.addEventListener("input", () => this.#read());
    editors.push(this);
  }

  /** Each is [source, target]. */
  entries() {
    return [...this.#rowsInUse().values()].map((terms) => terms.map((term) => term.trim()));
  }

  targetsOf(sources) {
    return this.entries().flatMap(([source, target]) => (sources.includes(source) ? [target] : []));
  }

  /** It gets the source terms, in lower case, of the entries that came, went or changed. */
  onChange(listener) {
    this.#listener = listener;
  }

  /** Shows the glossary with this name. */
  use(name) {
    if (name === this.#name) return;
    this.#name = name;
    this.#showRows();
    this.card.hidden = false;
  }

  /** The rows that have both of their terms, by their keys. Of several for one term, the last. */
  #rowsInUse() {
    const whole = (glossaries[this.#name] ?? []).filter(isWhole);
    return new Map(whole.map((terms) => [keyOf(terms[0]), terms]));
  }

  #showRows() {
    const typed = glossaries[this.#name]?.length ? glossaries[this.#name] : [["", ""]];
    this.#rows.replaceChildren(...typed.map((terms) => this.#newRow(terms)));
    this.#showUse();
  }

  #read() {
    const before = this.entries();
    glossaries[this.#name] = [...this.#rows.querySelectorAll(".term")].map((row) =>
      [...row.querySelectorAll("input")].map(({ value }) => value),
    );
    save(GLOSSARIES, glossaries);
    this.#showUse();
    this.#reportChanges(before);
  }

  #reportChanges(before) {
    const changed = [...missing(before, this.entries()), ...missing(this.entries(), before)];
    if (changed.length) this.#listener(changed.map(([source]) => source.toLowerCase()));
  }

  #newRow([source, target]) {
    const term = (label, placeholder, value) =>
      html("input", { "aria-label": label, placeholder, value, dir: "auto", autocomplete: "off" });
    const remove = () => {
      row.remove();
      this.#adder.focus();
      this.#read();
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

  #showUse() {
    const used = new Set(this.#rowsInUse().values());
    const notes = this.#rows.querySelectorAll(".term p");
    glossaries[this.#name]?.forEach((terms, at) => {
      notes[at].hidden = !isWhole(terms) || used.has(terms);
    });
    const what = used.size ? count(used.size, "term") : "choose how terms are translated";
    this.#count.textContent = [this.#name, what].filter(Boolean).join(": ");
  }

  static {
    onSavedElsewhere(GLOSSARIES, () => {
      const before = editors.map((editor) => editor.entries());
      glossaries = load(GLOSSARIES, {});
      editors.forEach((editor, at) => {
        editor.#showRows();
        editor.#reportChanges(before[at]);
      });
    });
  }
}

function missing(some, others) {
  const known = new Set(others.map((terms) => terms.join("\n")));
  return some.filter((terms) => !known.has(terms.join("\n")));
}

/** The translator's. */
export const glossary = new Glossary(document.querySelector("#glossary").parentElement);

/** Another, with a card of its own. */
export function newGlossary(name) {
  const card = html(
    "details",
    { class: "card" },
    html("summary", {}, html("h2", {}, "Glossary"), html("span", { class: "quiet" })),
    html("div", { "data-blame": "glossary required_phrases" }),
    html("button", { type: "button", class: "add-term" }, "Add a term"),
  );
  const editor = new Glossary(card);
  editor.use(name);
  return editor;
}
