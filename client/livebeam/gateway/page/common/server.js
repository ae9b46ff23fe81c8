// What the server offers.

import { describe } from "./api.js";

export const SERVE_BOTH = "livebeam web --model openai/whisper-base --model google-t5/t5-small";
const RIGHT_TO_LEFT = ["Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"];
const languageNames = new Intl.DisplayNames("en", { type: "language" });
let description;

/** Asks once. After a failure, or with `again`, it asks anew. */
export function described(again = false) {
  if (again) description = undefined;
  description ??= describe().catch((error) => {
    description = undefined;
    throw error;
  });
  return description;
}

export const takesSpeech = ({ speechLanguages }) => speechLanguages?.length > 0;

export const sourcesOf = (pairs) => [...new Set(pairs.flatMap((each) => each.sourceLanguages))];

/** Those of one model, and those that a second reaches from its English. */
export function targetsOf(pairs, source) {
  const from = (tag) =>
    pairs
      .filter(({ sourceLanguages }) => sourceLanguages.includes(tag))
      .flatMap(({ targetLanguages }) => targetLanguages);
  const direct = from(source);
  const targets = new Set([...direct, ...(direct.includes("en") ? from("en") : [])]);
  return [...targets].filter((tag) => tag !== source);
}

export const byName = (tags) =>
  tags.toSorted((a, b) => languageName(a).localeCompare(languageName(b)));

/** A text's first letters may be a name in another script, so its language knows better. */
export function directionOf(tag) {
  try {
    const locale = new Intl.Locale(tag).maximize();
    return locale.script ? (RIGHT_TO_LEFT.includes(locale.script) ? "rtl" : "ltr") : "auto";
  } catch {
    return "auto";
  }
}

export function languageName(tag) {
  try {
    return languageNames.of(tag);
  } catch {
    return tag; // a model may have tags of its own
  }
}
