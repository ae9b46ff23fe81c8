// The scorer's sets of references, and how pasted texts pair up line by line.

import { byId, html } from "../common/dom.js";
import { count } from "../common/format.js";
import { load, save } from "../common/saved.js";

const sets = byId("references");

export const areas = () => [...sets.querySelectorAll("textarea")];

/**
 * Reads the texts as `livebeam score` reads files. Returns the `candidates` and the `sets` that are
 * not blank, each with its `number` and `lines`; or a `problem`, and the area to `blame`.
 */
export function paired(candidateArea) {
  const candidates = read(candidateArea);
  const filled = areas()
    .map((area, index) => ({ ...read(area), number: index + 1 }))
    .filter(({ length }) => length);
  if (!candidates.length || !filled.length)
    return { problem: "Paste candidates and their references to see the scores." };

  // A blank last line counts where another text has words on that line.
  const fit = (one, other) =>
    Math.min(one.lines.length, other.lines.length) >= Math.max(one.length, other.length);
  const odd =
    filled.find((set) => !fit(set, candidates)) ??
    filled.find((set) => filled.some(({ length }) => length > set.lines.length));
  if (odd) {
    const most = fit(odd, candidates) ? candidates.lines.length : candidates.length;
    const [ours, theirs] = [most, odd.length].map((length) => count(length, "line"));
    const which = areas().length > 1 ? `reference set ${odd.number} has` : "the references have";
    return { problem: `The candidates have ${ours}, but ${which} ${theirs}.`, blame: odd.area };
  }
  const length = Math.max(candidates.length, ...filled.map((set) => set.length));
  return {
    candidates: candidates.lines.slice(0, length),
    sets: filled.map(({ number, lines }) => ({ number, lines: lines.slice(0, length) })),
  };
}

/** `length` leaves out the blank lines at the end. */
function read(area) {
  const text = area.value.replace(/^\uFEFF/, "");
  const lines = text ? text.replace(/\n$/, "").split("\n") : [];
  return { area, lines, length: lines.findLastIndex((line) => line.trim()) + 1 };
}

function add(text) {
  const area = html(
    "textarea",
    {
      placeholder: "References, line for line",
      dir: "auto",
      spellcheck: false,
      autocomplete: "off",
    },
    text,
  );
  const remove = () => {
    set.after(...set.querySelectorAll("#score-status"));
    set.remove();
    renumber();
    byId("add-references").focus();
    sets.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const button = html("button", { type: "button", class: "chip", onclick: remove }, "Remove");
  const set = html("div", { class: "set" }, html("header", {}, html("span", {}), button), area);
  sets.append(set);
  renumber();
  return area;
}

function renumber() {
  areas().forEach((area, index, all) => {
    const header = area.previousElementSibling;
    area.ariaLabel = `References ${index + 1}`;
    header.hidden = all.length === 1;
    header.firstChild.textContent = `Set ${index + 1}`;
    header.lastChild.ariaLabel = `Remove set ${index + 1}`;
  });
}

load("references", [""]).forEach(add);
sets.addEventListener("input", () =>
  save(
    "references",
    areas().map(({ value }) => value),
  ),
);
byId("add-references").addEventListener("click", () => add("").focus());
