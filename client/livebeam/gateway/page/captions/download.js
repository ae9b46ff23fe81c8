// Saves one track of the talk as text, SRT or WebVTT.

import { subtitles } from "../common/api.js";
import { byId, html, offer } from "../common/dom.js";
import { showFailure } from "../common/notice.js";
import { filledKeys, lengthOf, talk, titleOf, TRANSCRIPT } from "./talk.js";

const [downloads, choice] = ["downloads", "download-track"].map(byId);

/** Plain text needs no gateway, so the words can be saved even when that has gone. */
async function contents(sentences, format) {
  if (format === "txt") return sentences.map(({ text }) => `${text.trim()}\n`).join("");
  const updates = sentences.map(({ text, language, start, end, words }) => ({
    settled: text,
    language,
    start,
    end,
    words: words.map(({ text, start, end }) => ({ text, startSeconds: start, endSeconds: end })),
    sentenceEnded: true,
  }));
  return (await subtitles({ format, updates })).text;
}

/** Offers the tracks that have text. */
export function offerDownloads() {
  const keys = filledKeys();
  downloads.hidden = !keys.length;
  // Filling the list would close it, if it is open.
  if (keys.map(titleOf).join("") !== choice.textContent) offer(choice, keys, titleOf);
}

async function download(key, format) {
  const track = talk.tracks[key];
  const [{ sentences }, length] = [track, lengthOf(track)];
  const { language } = { ...track, ...sentences[0] }; // the first that was spoken
  const stem = talk.file.replace(/\.[^.]*$/, "") || "captions";
  const isAmbiguous = key === TRANSCRIPT && (!language || language in talk.tracks);
  const name = `${stem}.${isAmbiguous ? TRANSCRIPT : language}.${format}`;
  const href = URL.createObjectURL(new Blob([await contents(sentences, format)]));
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
  track.downloaded = length;
}

downloads.addEventListener("click", ({ target }) => {
  if (target.tagName !== "BUTTON") return;
  download(choice.value, target.value).catch((error) => {
    error.message += ". The download as Text still works.";
    showFailure(error);
  });
});
