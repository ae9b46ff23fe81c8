// A word that is wider than its pane breaks with a hyphen. Other words stay whole.

import { html } from "../common/dom.js";

const LONG_WORD = /(\S*[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}]{10,}\S*)/u;
const VOWEL = /[aeiouyаеиоуыэюяієαεηιουω]/i;
const LEAST_LETTERS = 3;
const dictionaries = new Map();

/** Returns nodes, which hold the text and no more, so that it can be copied. */
export function hyphenated(text, language) {
  return text.split(LONG_WORD).map((piece, at) => {
    if (at % 2 === 0) return piece;
    const parts = hasDictionary(language, piece) ? [piece] : withSoftHyphens(piece);
    return html("span", { class: "long-word" }, ...parts);
  });
}

/** Browsers have one for some languages only, and do not say which. */
function hasDictionary(language, word) {
  if (!dictionaries.has(language)) {
    const sample = html("span", {}, word.toLowerCase().replace(/\P{L}/gu, ""));
    const probe = html("div", { class: "hyphen-probe", lang: language }, sample);
    document.body.append(probe);
    dictionaries.set(language, sample.getClientRects().length > 1);
    probe.remove();
  }
  return dictionaries.get(language);
}

/** In most languages a syllable starts at the last consonant before a vowel, or at "ch" or "sch". */
function withSoftHyphens(word) {
  const letters = word.match(/s?ch|[gpstz]h|\P{M}\p{M}*|./giu);
  const isVowel = (letter) => VOWEL.test(letter.normalize("NFD"));
  return letters.flatMap((letter, at) => {
    const around = letters.slice(at - LEAST_LETTERS, at + LEAST_LETTERS).join("");
    const isInside = at >= LEAST_LETTERS && /^[\p{L}\p{M}]{6,}$/u.test(around);
    const starts = isInside && !isVowel(letter) && isVowel(letters[at + 1] ?? "");
    return starts ? [html("span", { class: "soft-hyphen" }), letter] : [letter];
  });
}
