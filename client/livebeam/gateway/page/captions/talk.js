// All that has been captioned: each track's settled sentences, with their times.

import { load, save } from "../common/saved.js";
import { languageName } from "../common/server.js";

export const TRANSCRIPT = "transcript";
const MOST_WARNINGS = 100;

/**
 * `tracks` has, for each key, its latest `language`, its `sentences`, and how many characters of
 * them were `downloaded`. A sentence has its `text`, `language`, `start` and `end`, whether it has
 * `ended` and, in the transcript, its `words`. `file` is the name of the file that was captioned,
 * if one was. `seconds` is where a further session's audio would start. A talk is `unfinished`
 * while some of its sound has no captions.
 */
export const blank = (file = "") => ({
  tracks: {},
  warnings: [],
  file,
  seconds: 0,
  unfinished: false,
});

export let talk = { ...blank(), ...load("talk", {}) };
let earlier; // the talk that this one replaces, once it has text

export function begin(next) {
  if (next !== talk) [earlier, talk] = [talk, next];
}

/** A talk that got no text replaces nothing. Returns whether the earlier one is back. */
export function end() {
  const isBack = Boolean(earlier) && !hasText();
  if (isBack) talk = earlier;
  earlier = undefined;
  return isBack;
}

export function clear() {
  talk = blank();
}

export const keyOf = (update) => (update.transcript ? TRANSCRIPT : update.language);
export const filledKeys = () =>
  Object.keys(talk.tracks).filter((key) => talk.tracks[key].sentences.length);
export const hasText = () => filledKeys().length > 0;
export const lengthOf = ({ sentences }) => sentences.reduce((sum, { text }) => sum + text.length, 0);
export const isDownloaded = (key) => talk.tracks[key].downloaded === lengthOf(talk.tracks[key]);

export function titleOf(key) {
  if (key !== TRANSCRIPT) return languageName(key);
  const language = talk.tracks[key]?.language;
  return language ? `Transcript, ${languageName(language)}` : "Transcript";
}

/** `offset` is the time in the talk at which the update's session began. */
export function record(update, offset) {
  const track = (talk.tracks[keyOf(update)] ??= { language: "", sentences: [] });
  track.language = update.language || track.language;
  let sentence = track.sentences.at(-1);
  if (update.settled) {
    if (!sentence || sentence.ended) {
      const [{ language }, start] = [track, offset + update.start];
      sentence = { text: "", language, start, end: 0, ended: false, words: [] };
      track.sentences.push(sentence);
    }
    sentence.text += update.settled;
    sentence.end = Math.max(sentence.end, offset + update.end);
    for (const { text, startSeconds, endSeconds } of update.words)
      sentence.words.push({ text, start: offset + startSeconds, end: offset + endSeconds });
    talk.seconds = Math.max(talk.seconds, sentence.end);
  }
  if (sentence && update.sentenceEnded) sentence.ended = true;
  const title = titleOf(keyOf(update));
  const named = update.warnings.map(({ message }) => ({ message: `${title}: ${message}` }));
  talk.warnings = [...talk.warnings, ...named].slice(-MOST_WARNINGS);
}

/** A further session starts new sentences, at this time or later. */
export function pauseAt(seconds) {
  talk.seconds = Math.max(talk.seconds, seconds);
  for (const { sentences } of Object.values(talk.tracks))
    if (sentences.length) sentences.at(-1).ended = true;
}

// Saving at each update would cost more and more as the talk grows.
export const saveTalk = () => save("talk", hasText() ? talk : (earlier ?? talk));
addEventListener("pagehide", saveTalk);
document.addEventListener("visibilitychange", saveTalk);
pauseAt(0);
