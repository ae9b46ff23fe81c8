// The menu of other words that the model would put at one place.

import { search } from "../common/api.js";
import { PLAIN_SEARCH, textOptions, widest } from "../common/controls.js";
import { bar, byId, html } from "../common/dom.js";
import { percent } from "../common/format.js";
import { Latest } from "../common/latest.js";

// Enough for a long word and a glimpse of what follows it.
const LOOKAHEAD_TOKENS = 8;
const MOST_SHOWN = 6;
const menu = byId("alternatives");
const latest = new Latest();
let anchor;

/** Opens it under `element`, a segment's word number `index`. `onPick` gets the new prefix. */
export function open(segment, index, element, onPick) {
  close();
  anchor = element;
  anchor.ariaExpanded = "true";
  const word = segment.best.words[index];
  const heading = html(
    "header",
    {},
    html("b", {}, word.text),
    bar(word.probability),
    percent(word.probability),
  );
  const say = (text) => menu.replaceChildren(heading, html("p", { class: "quiet" }, text));
  say("Looking for alternatives…");
  place();
  menu.focus({ preventScroll: true });

  const fill = async (signal) => {
    const found = await find(segment, index, signal).catch((error) => {
      if (!signal.aborted) say("The alternatives could not be found.");
      throw error;
    });
    if (!found.length) return say("The model has no other word for this place.");
    menu.replaceChildren(heading, ...found.map((choice) => option(choice, onPick)));
    menu.querySelector("button").focus();
  };
  latest.run(fill, () => element.isConnected && open(segment, index, element, onPick));
}

export function close() {
  latest.cancel();
  if (menu.contains(document.activeElement)) anchor.focus();
  menu.hidden = true;
  if (anchor) anchor.ariaExpanded = null;
}

async function find(segment, index, signal) {
  const current = segment.best.words[index];
  const prefix = [...segment.best.text].slice(0, current.start).join("");
  // Unless it is banned, a likely word fills the beam with its own continuations.
  const bare = current.text.replace(/^\p{P}+|\p{P}+$/gu, "");
  const canBan = !prefix.toLowerCase().includes(bare.toLowerCase());
  const request = {
    ...textOptions(),
    ...PLAIN_SEARCH,
    text: segment.source,
    prefix,
    banned_phrases: canBan ? [bare] : [],
    beam_width: widest(),
    n_best: widest(),
    min_tokens: "off",
    max_tokens: LOOKAHEAD_TOKENS,
  };
  const found = new Map();
  for (const { text, words, truncated } of (await search(request, signal)).hypotheses) {
    const word = words[index];
    const mayBeCut = truncated && index === words.length - 1;
    if (!word || mayBeCut || word.text === current.text || found.has(word.text)) continue;
    const characters = [...text];
    const after = characters.slice(word.end, words.at(truncated ? -2 : -1).end).join("");
    // The space keeps the next search from making the word longer.
    const space = characters[word.end] === " " ? " " : "";
    const longer = characters.slice(0, word.end).join("") + space;
    found.set(word.text, { ...word, after: after + (truncated ? " …" : ""), prefix: longer });
  }
  return [...found.values()].sort((a, b) => b.probability - a.probability).slice(0, MOST_SHOWN);
}

function option({ text, after, probability, prefix }, onPick) {
  const pick = () => {
    close();
    onPick(prefix);
  };
  const label = html(
    "span",
    { dir: "auto" },
    html("b", {}, text),
    html("span", { class: "quiet" }, after),
  );
  return html(
    "button",
    { type: "button", onclick: pick },
    label,
    bar(probability),
    percent(probability),
  );
}

function place() {
  menu.hidden = false;
  const { left, bottom } = anchor.getBoundingClientRect();
  const furthest = document.documentElement.clientWidth - menu.offsetWidth - 12;
  menu.style.left = `${scrollX + Math.max(12, Math.min(left - 14, furthest))}px`;
  menu.style.top = `${scrollY + bottom + 6}px`;
}

menu.addEventListener("keydown", (event) => {
  const options = [...menu.querySelectorAll("button")];
  const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (move) options.at((options.indexOf(event.target) + move) % options.length)?.focus();
  else if (event.key === "Escape" || event.key === "Tab") close();
  else return;
  event.preventDefault();
});
addEventListener("pointerdown", (event) => menu.contains(event.target) || close());
addEventListener("resize", () => menu.hidden || place());
