// What the Captions view shows: a pane for each track, its buttons, its status and its meters.

import { byId, html, provisional } from "../common/dom.js";
import { showWarnings } from "../common/notice.js";
import { remember } from "../common/saved.js";
import { languageName } from "../common/server.js";
import { hyphenated } from "./hyphens.js";
import { hasText, keyOf, talk, titleOf, TRANSCRIPT } from "./talk.js";

// Older sentences leave the screen, so that a long talk costs no more to draw than a short one.
const MOST_SENTENCES = 100;
const STOP_GUARD_MS = 1000;
const BREAKS = {
  BUSY: "The server is busy.",
  SESSION_BEHIND: "The server cannot keep up.",
};
const [speak, status, progress] = ["speak", "caption-status", "progress"].map(byId);
const [stage, tracks, size, fullScreen] = ["stage", "tracks", "size", "full-screen"].map(byId);
const panes = new Map();

class Pane {
  #heading = html("h2", {});
  #lines = html("div", { class: "lines", role: "log" });
  #hint = html("p", { class: "hint quiet" });
  #frame = html("div", { class: "frame", tabindex: 0 }, this.#hint, this.#lines);
  #newest = html("button", { type: "button", class: "chip", hidden: "" }, "↓ Newest");
  #tail = provisional("");
  #open; // the paragraph that takes the next text
  #drawn = [0, 0]; // the sentence that is next to draw, and how much of its text is on show
  #top = 0;
  #sizes = new ResizeObserver(() => this.#follow());

  constructor(key) {
    this.key = key;
    this.element = html("div", { class: "track" }, this.#heading, this.#frame, this.#newest);
    this.#frame.addEventListener("scroll", () => this.#onScroll());
    this.#newest.addEventListener("click", () => {
      this.#newest.hidden = true;
      this.#follow();
    });
    for (const element of [this.#frame, this.#lines]) this.#sizes.observe(element);
    this.#drawn[0] = Math.max(0, (talk.tracks[key]?.sentences.length ?? 0) - MOST_SENTENCES);
    this.#newParagraph();
    this.draw("");
  }

  remove() {
    this.#sizes.disconnect();
    this.element.remove();
  }

  /** Adds what has settled since the last time. */
  draw(tail) {
    this.#onScroll(); // its event may still be on its way
    const { language = "", sentences = [] } = talk.tracks[this.key] ?? {};
    if (!this.#heading.textContent || this.#lines.lang !== language) {
      this.#heading.textContent = this.#lines.ariaLabel = titleOf(this.key);
      this.#lines.lang = language;
    }
    for (const { text, ended, language: spoken = language } of sentences.slice(this.#drawn[0])) {
      if (!this.#drawn[1]) this.#markLanguage(spoken, sentences[this.#drawn[0] - 1]?.language);
      if (text.length > this.#drawn[1])
        this.#tail.before(...hyphenated(text.slice(this.#drawn[1]), spoken));
      this.#drawn = ended ? [this.#drawn[0] + 1, 0] : [this.#drawn[0], text.length];
      if (ended) this.#newParagraph();
    }
    this.#tail.textContent = tail;
    const isLeftOut = state() === "idle" && hasText() && !sentences.length;
    this.#hint.textContent = isLeftOut && this.key !== TRANSCRIPT ? hintFor(this.key) : "";
    this.#follow();
  }

  #markLanguage(language, before = language) {
    this.#open.lang = language;
    if (language !== before) this.#open.dataset.newLanguage = languageName(language);
  }

  #newParagraph() {
    this.#open?.normalize();
    this.#open = this.#lines.appendChild(html("p", { dir: "auto" }, this.#tail));
    if (this.#lines.childElementCount <= MOST_SENTENCES + 1) return;
    this.#lines.firstChild.remove();
    this.#lines.classList.add("cut");
  }

  #follow() {
    if (this.#newest.hidden) this.#frame.scrollTop = this.#frame.scrollHeight;
    this.#top = this.#frame.scrollTop;
  }

  /** A reader who scrolls back is left there, until they return to the end. */
  #onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#frame;
    if (scrollHeight - scrollTop - clientHeight < 4) this.#newest.hidden = true;
    else if (scrollTop < this.#top) this.#newest.hidden = false;
    this.#top = scrollTop;
  }
}

function hintFor(language) {
  const name = languageName(language);
  return talk.file
    ? `To get ${talk.file} in ${name}, choose the file again.`
    : `What you say from now on is translated into ${name}.`;
}

/** Shows these tracks, with the text that the talk has for them. */
export function showTracks(keys) {
  for (const pane of panes.values()) pane.remove();
  panes.clear();
  for (const key of keys) panes.set(key, new Pane(key));
  tracks.replaceChildren(...[...panes.values()].map(({ element }) => element));
  listWarnings();
}

function listWarnings() {
  const list = byId("caption-warnings");
  showWarnings(list, talk.warnings);
  list.scrollTop = list.scrollHeight;
}

/** The talk has recorded the update already. */
export function showUpdate(update) {
  panes.get(keyOf(update))?.draw(update.hypotheses[0]?.tail ?? "");
  if (update.warnings.length) listWarnings();
}

export function dropTails() {
  for (const pane of panes.values()) pane.draw("");
}

/** "idle", "opening", "listening" or "finishing". A file is finishing from the start. */
export function setState(state, text = "") {
  stage.dataset.state = state;
  document.querySelector("nav a[href='#captions']").classList.toggle("on", state === "listening");
  speak.textContent = { idle: "Speak", listening: "Stop" }[state] ?? "Cancel";
  speak.ariaDisabled = null;
  byId("choose").disabled = state !== "idle";
  byId("clear").hidden = state !== "idle" || !hasText();
  byId("level").hidden = state !== "listening";
  progress.hidden = true;
  status.textContent = text;
  byId("break").textContent = state === "idle" && hasText() && talk.unfinished ? unfinished() : "";
}

function unfinished() {
  const [minutes, seconds] = [talk.seconds / 60, talk.seconds % 60].map(Math.floor);
  const time = `${minutes}:${String(seconds).padStart(2, "0")}`;
  const rest = talk.file ? `Choose ${talk.file} again for all of it.` : "Speak again to go on.";
  return `These captions are unfinished: they break off at ${time}. ${rest}`;
}

/** Stop has just become Cancel, and a second press of it would lose the last words. */
export function guardCancel() {
  speak.ariaDisabled = "true";
  setTimeout(() => (speak.ariaDisabled = null), STOP_GUARD_MS);
}

export const state = () => stage.dataset.state;

/** `error` is why the session has broken, or undefined if it is whole. */
export function showBreak(error) {
  const cause = error && (BREAKS[error.reason] ?? "The connection is lost.");
  const text = cause ? `${cause} The sound is kept, and its captions will follow.` : "";
  if (byId("break").textContent !== text) byId("break").textContent = text;
}

export function showProgress(share) {
  progress.hidden = false;
  progress.value = share;
}

export function showLevel(samples) {
  const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  byId("level").style.setProperty("--share", Math.sqrt(peak / 0x8000));
}

const resize = () => tracks.style.setProperty("--size", size.value);

remember(size);
resize();
size.addEventListener("input", resize);
fullScreen.hidden = !document.fullscreenEnabled;
fullScreen.addEventListener("click", () =>
  document.fullscreenElement ? document.exitFullscreen() : stage.requestFullscreen(),
);
stage.addEventListener("fullscreenchange", () => {
  fullScreen.textContent = document.fullscreenElement ? "Leave full screen" : "Full screen";
});
