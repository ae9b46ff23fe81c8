// Saves one track of the talk as text, SRT or WebVTT.

import { subtitles } from "../common/api.js";
import { byId, html, offer } from "../common/dom.js";
import { showFailure } from "../common/notice.js";
import { talk, titleOf, TRANSCRIPT } from "./talk.js";

const [downloads, choice] = ["downloads", "download-track"].map(byId);

/** Plain text needs no gateway, so the words can be saved even when that has gone. */
async function contents(sentences, format) {
  if (format === "txt") return sentences.map(({ text }) => `${text.trim()}\n`).join("");
  const updates = sentences.map(({ text, start, end, words }) => ({
    settled: text,
    start,
    end,
    words: words.map(({ text, start, end }) => ({ text, startSeconds: start, endSeconds: end })),
    sentenceEnded: true,
  }));
  return (await subtitles({ format, updates })).text;
}

/** Offers the tracks that have text. */
export function offerDownloads() {
  const keys = Object.keys(talk.tracks).filter((key) => talk.tracks[key].sentences.length);
  downloads.hidden = !keys.length;
  if (keys.length !== choice.length) offer(choice, keys, titleOf);
}

async function download(key, format) {
  const { language, sentences } = talk.tracks[key];
  const stem = talk.file.replace(/\.[^.]*$/, "") || "captions";
  const isAmbiguous = key === TRANSCRIPT && (!language || language in talk.tracks);
  const name = `${stem}.${isAmbiguous ? TRANSCRIPT : language}.${format}`;
  const href = URL.createObjectURL(new Blob([await contents(sentences, format)]));
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
  talk.downloaded = true;
}

downloads.addEventListener("click", ({ target }) => {
  if (target.tagName !== "BUTTON") return;
  download(choice.value, target.value).catch((error) => {
    error.message += ". The download as Text still works.";
    showFailure(error);
  });
});
