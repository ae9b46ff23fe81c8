// The menu of other words that the model would put at one place.

import { search } from "../common/api.js";
import { PLAIN_SEARCH, textOptions, widest } from "../common/controls.js";
import { bar, byId, html } from "../common/dom.js";
import { percent } from "../common/format.js";
import { Latest } from "../common/latest.js";
import { glossary } from "../common/glossary.js";

// Enough for a long word and a glimpse of what follows it.
const LOOKAHEAD_TOKENS = 8;
const MOST_SHOWN = 6;
// A model that is denied its word will go on to misspell it. Such inventions are less likely.
const LEAST_PROBABILITY = 0.002;
const LEAST_ENDING_PROBABILITY = 0.02;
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
    if (isGlossaryTerm(segment, word))
      return say("Your glossary sets this word. Change it there to get another.");
    let found;
    try {
      found = await find(segment, index, signal);
    } catch (error) {
      // The server lets no ban take a name, a number or a link out of a translation.
      if (error.field === "banned_phrases") return say("This is kept from the source.");
      if (!signal.aborted) say("The alternatives could not be found.");
      throw error;
    }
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

const textBefore = ({ best }, word) => [...best.text].slice(0, word.start).join("");

function isGlossaryTerm(segment, word) {
  const start = textBefore(segment, word).length;
  return glossary.targetsOf(segment.result.glossaryTerms).some((target) => {
    const literal = target.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
    const places = segment.best.text.matchAll(RegExp(`(?<!\\p{LC})${literal}(?!\\p{LC})`, "giu"));
    return [...places].some(
      ({ 0: term, index }) => index < start + word.text.length && index + term.length > start,
    );
  });
}

async function find(segment, index, signal) {
  const current = segment.best.words[index];
  const prefix = textBefore(segment, current);
  const targets = glossary.targetsOf(segment.result.glossaryTerms);
  // Unless it is banned, a likely word fills the beam with its own continuations.
  const bare = current.text.replace(/^\p{P}+|\p{P}+$/gu, "");
  const canBan = ![prefix, ...targets].join(" ").toLowerCase().includes(bare.toLowerCase());
  // The terms that are still to come must fit in, however far off they belong.
  const termRoom = targets.filter((target) => !prefix.includes(target)).join(" ").length;
  const request = {
    ...textOptions(segment.result),
    ...PLAIN_SEARCH,
    text: segment.source,
    prefix,
    glossary: glossary.entries(),
    banned_phrases: canBan ? [bare] : [],
    beam_width: widest(),
    n_best: widest(),
    min_tokens: "off",
    max_tokens: Math.min(LOOKAHEAD_TOKENS + termRoom, segment.result.search.maxTokens),
  };
  const found = new Map();
  for (const hypothesis of (await search(request, signal)).hypotheses) {
    const words = wholeWords(hypothesis);
    const word = words[index];
    if (!word || word.probability < LEAST_PROBABILITY || isBrokenOff(word, hypothesis)) continue;
    if (word.text === current.text || found.has(word.text)) continue;
    const characters = [...hypothesis.text];
    const after = characters.slice(word.end, words.at(-1).end).join("");
    // The space keeps the next search from making the word longer.
    const space = characters[word.end] === " " ? " " : "";
    const longer = characters.slice(0, word.end).join("") + space;
    const more = hypothesis.truncated ? " …" : "";
    found.set(word.text, { ...word, after: after + more, prefix: longer });
  }
  return [...found.values()].sort((a, b) => b.probability - a.probability).slice(0, MOST_SHOWN);
}

/** A cut may fall inside a word. The last token also carries any protected text not yet reached. */
function wholeWords({ text, tokens, words, truncated }) {
  if (!truncated) return words;
  const last = tokens.findLast((token) => token.text)?.text ?? "";
  return words.filter(({ end }) => end <= [...text].length - [...last].length);
}

/** Required text is forced in before the cut, even in the middle of a word. */
function isBrokenOff(word, { tokens }) {
  let end = 0;
  const next = tokens.find(({ text }) => (end += [...text].length) > word.end);
  return Math.exp(next?.logProbability ?? 0) < LEAST_ENDING_PROBABILITY;
}

function option({ text, after, probability, prefix }, onPick) {
  const pick = () => {
    close();
    onPick(prefix);
  };
  const label = html(
    "span",
    { dir: byId("translation").dir },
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
