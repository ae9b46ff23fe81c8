// Saves one track of the talk as text, SRT or WebVTT.

import { byId, html, offer } from "../common/dom.js";
import { cuesOf } from "./cues.js";
import { talk, titleOf, TRANSCRIPT } from "./talk.js";

const [downloads, choice] = ["downloads", "download-track"].map(byId);

function timing({ start, end }, decimalMark) {
  const stamp = (seconds) =>
    new Date(Math.round(seconds * 1000)).toISOString().slice(11, 23).replace(".", decimalMark);
  return `${stamp(start)} --> ${stamp(end)}`;
}

const WRITERS = {
  txt: (sentences) => sentences.map(({ text }) => `${text.trim()}\n`),
  // SRT has no escapes, so an arrow that would pass for a timing is changed.
  srt: (sentences) =>
    cuesOf(sentences).map((cue, index) => {
      const text = cue.lines.join("\n").replaceAll("-->", "→");
      return `${index + 1}\n${timing(cue, ",")}\n${text}\n\n`;
    }),
  vtt: (sentences) => [
    "WEBVTT\n\n",
    ...cuesOf(sentences).map((cue) => {
      const escapes = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
      const text = cue.lines.join("\n").replace(/[&<>]/g, (sign) => escapes[sign]);
      return `${timing(cue, ".")}\n${text}\n\n`;
    }),
  ],
};

/** Offers the tracks that have text. */
export function offerDownloads() {
  const keys = Object.keys(talk.tracks).filter((key) => talk.tracks[key].sentences.length);
  downloads.hidden = !keys.length;
  if (keys.length !== choice.length) offer(choice, keys, titleOf);
}

downloads.addEventListener("click", ({ target }) => {
  if (target.tagName !== "BUTTON") return;
  const { language, sentences } = talk.tracks[choice.value];
  const stem = talk.file.replace(/\.[^.]*$/, "") || "captions";
  const isAmbiguous = choice.value === TRANSCRIPT && (!language || language in talk.tracks);
  const name = `${stem}.${isAmbiguous ? TRANSCRIPT : language}.${target.value}`;
  const href = URL.createObjectURL(new Blob(WRITERS[target.value](sentences)));
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
  talk.downloaded = true;
});
