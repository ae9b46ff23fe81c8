// What the server offers.

import { describe } from "./api.js";

export const SERVE_BOTH = "livebeam web --model openai/whisper-base --model google-t5/t5-small";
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

export function targetsOf(pairs, source) {
  const reachable = pairs.filter(({ sourceLanguages }) => sourceLanguages.includes(source));
  const targets = new Set(reachable.flatMap(({ targetLanguages }) => targetLanguages));
  return [...targets].filter((tag) => tag !== source);
}

export function languageName(tag) {
  try {
    return languageNames.of(tag);
  } catch {
    return tag; // a model may have tags of its own
  }
}
