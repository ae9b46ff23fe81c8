// One segment of the translation: what the server has said of it, and its element.

import { html, provisional, withSpans } from "../common/dom.js";
import { percent } from "../common/format.js";
import * as origin from "./origin.js";

const DOUBTFUL = 0.5;
const VERY_DOUBTFUL = 0.25;

export class Segment {
  settled = ""; // with the space around it
  tail = "";
  result = undefined;
  prefix = ""; // what the user had picked when it was searched
  #onWord;

  /** `start` is the source's place in the text area. */
  constructor(source, start, onWord) {
    Object.assign(this, { source, start, end: start + source.length });
    this.#onWord = onWord;
    this.element = html("span", { class: "segment" });
  }

  get best() {
    return this.result.hypotheses[0];
  }

  apply(update) {
    this.settled += update.settled;
    this.tail = update.hypotheses[0]?.tail ?? "";
    this.result = update.result;
    if (this.result) this.#showWords();
    else
      this.element.replaceChildren(
        html("span", { class: "settled" }, this.settled),
        provisional(this.tail),
      );
  }

  /** Empties it for a new search, and returns the space that followed its text. */
  restart(prefix) {
    const [before, after] = this.#surroundings();
    Object.assign(this, { prefix, settled: before, result: undefined });
    return after;
  }

  #surroundings() {
    const start = this.settled.lastIndexOf(this.best.text);
    return [this.settled.slice(0, start), this.settled.slice(start + this.best.text.length)];
  }

  #showWords() {
    const { text, words, heldBack } = this.best;
    const [before, after] = this.#surroundings();
    const nodes = withSpans(text, words, (piece, index) => {
      const { probability } = words[index];
      const attributes = {
        class: "word",
        role: "button", // a real one would not let the text be selected
        tabindex: index ? -1 : 0,
        title: `Probability ${percent(probability)}`,
        "aria-haspopup": "dialog",
        onclick: () => getSelection().isCollapsed && this.#onWord(this, index, word),
        onpointerenter: () => origin.show(this, words[index]),
        onpointerleave: origin.hide,
        onfocus: () => origin.show(this, words[index]),
        onblur: origin.hide,
        onkeydown: (event) => onKey(event, () => this.#onWord(this, index, word)),
      };
      const word = html("span", attributes, piece);
      word.classList.toggle("doubtful", probability < DOUBTFUL);
      word.classList.toggle("very", probability < VERY_DOUBTFUL);
      return word;
    });
    this.element.replaceChildren(html("span", { class: "settled" }, before, ...nodes, after));
    // What an unfinished source held back was just shown as a tail, and would blink if it went.
    if (heldBack.trim()) this.element.append(provisional(heldBack));
  }
}

// Tab stops once in a sentence, and the arrow keys go from word to word.
function onKey(event, open) {
  const pane = event.target.closest("#translation");
  const words = [...pane.querySelectorAll(".word")];
  const onward = pane.matches(":dir(rtl)") ? -1 : 1;
  const move = { ArrowLeft: -onward, ArrowRight: onward }[event.key];
  if (move) words[words.indexOf(event.target) + move]?.focus();
  else if (event.key === "Enter" || event.key === " ") open();
  else return;
  event.preventDefault();
}
