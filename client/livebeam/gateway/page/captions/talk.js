// All that has been captioned: each track's settled sentences, with their times.

import { load, save } from "../common/saved.js";
import { languageName } from "../common/server.js";

export const TRANSCRIPT = "transcript";

/**
 * `tracks` has, for each key, a `language` and its `sentences`. A sentence has its `text`, `start`
 * and `end`, whether it has `ended` and, in the transcript, its `words`. `file` is the name of the
 * file that was captioned, if one was. `seconds` is where a further session's audio would start.
 */
const blank = (file = "") => ({ tracks: {}, file, seconds: 0, downloaded: false });

export let talk = load("talk", blank());

export function begin(file) {
  talk = blank(file);
}

export const keyOf = (update) => (update.transcript ? TRANSCRIPT : update.language);
export const hasText = () => Object.values(talk.tracks).some(({ sentences }) => sentences.length);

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
      sentence = { text: "", start: offset + update.start, end: 0, ended: false, words: [] };
      track.sentences.push(sentence);
    }
    sentence.text += update.settled;
    sentence.end = Math.max(sentence.end, offset + update.end);
    for (const { text, startSeconds, endSeconds } of update.words)
      sentence.words.push({ text, start: offset + startSeconds, end: offset + endSeconds });
    talk.seconds = Math.max(talk.seconds, sentence.end);
    talk.downloaded = false;
  }
  if (sentence && update.sentenceEnded) sentence.ended = true;
}

/** A further session starts new sentences, at this time or later. */
export function pauseAt(seconds) {
  talk.seconds = Math.max(talk.seconds, seconds);
  for (const { sentences } of Object.values(talk.tracks))
    if (sentences.length) sentences.at(-1).ended = true;
}

// Saving at each update would cost more and more as the talk grows.
export const saveTalk = () => save("talk", talk);
addEventListener("pagehide", saveTalk);
document.addEventListener("visibilitychange", saveTalk);
pauseAt(0);
