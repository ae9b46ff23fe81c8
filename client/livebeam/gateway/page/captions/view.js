// The Captions view: runs a session on the microphone's sound, or on a file's.

import { byId } from "../common/dom.js";
import { clearFailure, showFailure } from "../common/notice.js";
import { offerDownloads } from "./download.js";
import * as options from "./options.js";
import * as screen from "./screen.js";
import { Session } from "./session.js";
import { openMicrophone, readSound } from "./sound.js";
import {
  begin,
  blank,
  clear,
  end,
  filledKeys,
  hasText,
  isDownloaded,
  keyOf,
  pauseAt,
  record,
  saveTalk,
  talk,
  titleOf,
  TRANSCRIPT,
} from "./talk.js";

const HINT = "Speak, or choose a recording.";
let running; // the AbortController of the work in progress
let stopListening;
let failure; // it may come while another view is on show, since captions go on there
let active = false;

export function enter() {
  active = true;
  if (failure) showFailure(...failure);
  else if (screen.state() === "idle") prepare();
}

/** The server is back, or has other models. Only a failure with sound to caption still matters. */
export function recover() {
  if (!failure?.[0].resume) failure = undefined;
  enter();
}

export function leave() {
  active = false;
}

function prepare() {
  failure = undefined;
  options.fill().then(showIdleTracks, (error) => fail(error, prepare));
}

function fail(error, retry) {
  failure = [error, retry];
  if (active) showFailure(...failure);
}

/** Runs `work(signal)`, which returns the status that it leaves. */
async function start(work, retry) {
  const { signal } = (running = new AbortController());
  failure = undefined;
  clearFailure();
  options.lock(true);
  let outcome = "Cancelled.";
  try {
    outcome = await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    outcome = "";
    fail(error, error.resume ?? retry);
  } finally {
    if (running.signal === signal) rest(outcome);
  }
}

function rest(outcome) {
  stopListening?.();
  options.lock(false);
  const isBack = end();
  saveTalk();
  const kept = isBack && hasText() ? " The earlier captions are kept." : "";
  screen.setState("idle", (outcome + kept).trim());
  if (isBack && hasText()) showIdleTracks();
  screen.dropTails();
  offerDownloads();
}

function speak() {
  start(async (signal) => {
    screen.setState("opening", "Waiting for the microphone…");
    await options.fill();
    const session = new Session(options.sessionStart(true));
    const onSound = (samples) => {
      session.write(samples);
      screen.showLevel(samples);
    };
    const close = await openMicrophone(options.microphone(), onSound, (error) => {
      stopListening();
      fail(error);
    });
    options.listMicrophones();
    // After a file, the times would belong to neither.
    if (signal.aborted || (talk.file && !replaceTalk(""))) {
      close();
      return "Cancelled.";
    }
    const awake = navigator.wakeLock?.request().catch(() => undefined); // as on a low battery
    stopListening = () => {
      stopListening = undefined;
      close();
      session.finish();
      awake?.then((lock) => lock?.release());
      screen.setState("finishing", "Finishing…");
      screen.guardCancel();
    };
    screen.setState("listening", "Listening");
    return caption(session, signal);
  }, speak);
}

function captionFile(file) {
  const work = async (signal) => {
    screen.setState("opening", `Reading ${file.name}…`);
    await options.fill();
    const chunks = await readSound(file, signal);
    if (!replaceTalk(file.name)) return "Cancelled.";
    const session = new Session(options.sessionStart(false));
    for (const chunk of chunks) session.write(chunk);
    session.finish();
    screen.setState("finishing", `Captioning ${file.name}…`);
    screen.showProgress(0);
    return caption(session, signal);
  };
  start(work, () => captionFile(file));
}

/** `offset` is the time in the talk at which the session's audio starts. */
async function caption(session, signal, offset) {
  if (offset === undefined) pauseAt(0);
  offset ??= talk.seconds;
  const keys = [TRANSCRIPT, ...session.targets];
  const covered = new Map(keys.map((key) => [key, 0]));
  const own = talk;
  let hasLostSpeech = false;
  talk.unfinished = true;
  screen.showTracks(keys);
  const onUpdate = (update) => {
    hasLostSpeech ||= update.warnings.some(({ kind }) => kind === "WARNING_KIND_SPEECH_LOST");
    record(update, offset);
    screen.showUpdate(update);
    offerDownloads();
    covered.set(keyOf(update), update.covered);
    if (talk.file) screen.showProgress(Math.min(...covered.values()) / session.seconds);
  };
  try {
    await session.run(onUpdate, screen.showBreak, signal);
  } catch (error) {
    // The session still has the sound that it has not captioned.
    if (!signal.aborted && session.hasBegun) error.resume = () => resume(session, own, offset);
    throw error;
  }
  pauseAt(offset + session.seconds);
  talk.unfinished = false;
  const nothing = hasLostSpeech ? "A voice was heard, but no words" : "No speech was found";
  if (!hasText()) return `${nothing}${talk.file && ` in ${talk.file}`}.`;
  return talk.file ? `Captioned ${talk.file}.` : "Stopped. Speak again to go on.";
}

function resume(session, own, offset) {
  start((signal) => {
    begin(own);
    screen.setState("finishing", "Finishing…");
    return caption(session, signal, offset);
  });
}

function mayDiscard() {
  const titles = filledKeys()
    .filter((key) => !isDownloaded(key))
    .map(titleOf);
  const question = `These captions have not been downloaded: ${titles.join("; ")}. Discard them?`;
  return !titles.length || confirm(question);
}

/** Starts a new talk, unless the user would rather keep the old one. */
function replaceTalk(file) {
  if (!mayDiscard()) return false;
  begin(blank(file));
  offerDownloads();
  return true;
}

function showIdleTracks() {
  if (screen.state() !== "idle") return;
  screen.showTracks(new Set([TRANSCRIPT, ...filledKeys(), ...options.targets()]));
}

byId("speak").addEventListener("click", ({ detail: clicks, currentTarget }) => {
  // The first click of a double one has changed what the button does.
  if (clicks > 1 || currentTarget.ariaDisabled) return;
  if (screen.state() === "idle") return speak();
  if (stopListening) return stopListening();
  running.abort();
  running = new AbortController();
  rest("Cancelled.");
});
byId("choose").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  if (target.files.length) captionFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
byId("clear").addEventListener("click", () => {
  if (!mayDiscard()) return;
  clear();
  offerDownloads();
  failure = undefined;
  clearFailure();
  screen.setState("idle", HINT);
  showIdleTracks();
});
options.onChange(showIdleTracks);
addEventListener("beforeunload", (event) => screen.state() !== "idle" && event.preventDefault());
screen.setState("idle", HINT);
showIdleTracks();
offerDownloads();
