// What the Captions view is doing: its buttons, its status line and its meters.

import { byId } from "../common/dom.js";
import { hasText } from "./talk.js";

const BREAKS = {
  BUSY: "The server is busy.",
  SESSION_BEHIND: "The server cannot keep up.",
};
const [stage, status, progress] = ["stage", "caption-status", "progress"].map(byId);

/** "idle", "opening", "listening" or "finishing". A file is finishing from the start. */
export function setState(state, text = "") {
  stage.dataset.state = state;
  document.querySelector("nav a[href='#captions']").classList.toggle("on", state === "listening");
  byId("speak").textContent = { idle: "Speak", listening: "Stop" }[state] ?? "Cancel";
  byId("choose").disabled = state !== "idle";
  byId("clear").hidden = state !== "idle" || !hasText();
  byId("level").hidden = state !== "listening";
  progress.hidden = true;
  status.textContent = text;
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
