// The pane that shows the translation: what is current in it, its scrolling, and Copy.

import { byId, provisional } from "../common/dom.js";
import { showWarnings } from "../common/notice.js";

const LABEL_MS = 2500;
const [pane, source, copyButton] = ["translation", "source", "copy"].map(byId);
// The end of the previous translation stays until the new one overtakes it, so nothing blinks.
const leftover = provisional("");
let following = false;
let labelTimer;

export let segments = [];

/** "working", "done" or "failed". */
export function setState(state) {
  pane.dataset.state = state;
  pane.ariaBusy = state === "working";
  if (state === "failed") dimBeam(true);
}

/** Dims these segments, which a search is about to replace, and no others. */
export function markStale(stale) {
  const marked = new Set(stale);
  for (const segment of segments) segment.element.classList.toggle("stale", marked.has(segment));
  dimBeam(marked.size > 0);
}

function dimBeam(stale) {
  for (const id of ["beam", "beam-status", "warnings"]) byId(id).classList.toggle("stale", stale);
}

/** All that is on show after the first `count` segments. */
export function textAfter(count, textOf) {
  return segments.slice(count).map(textOf).join("") + leftover.textContent;
}

export function keepOnly(kept) {
  segments = [...kept];
  leftover.textContent = "";
  pane.replaceChildren(...kept.map(({ element }) => element), leftover);
  markStale([]);
  showAllWarnings();
}

export function add(segment) {
  segments.push(segment);
  leftover.before(segment.element);
}

/** Shows what the `previous` translation has after as many words as the new `text` has. */
export function showLeftover(previous = "", text = "") {
  const words = (each) => each.match(/\s*\S+/g) ?? [];
  if (previous.startsWith(text)) leftover.textContent = previous.slice(text.length);
  else {
    const rest = words(previous).slice(words(text).length).join("");
    leftover.textContent = text === text.trimEnd() ? rest : rest.trimStart();
  }
}

export function showAllWarnings() {
  showWarnings(
    byId("warnings"),
    segments.flatMap(({ result }) => result?.warnings ?? []),
  );
}

/** Keeps the end of this segment in view, if the typing is in it or after it. */
export function followTyping(segment) {
  if (!following || segment.start > source.selectionEnd) return;
  const [own, frame] = [segment.element, pane].map((each) => each.getBoundingClientRect());
  const margin = parseFloat(getComputedStyle(pane).paddingBottom);
  const hiddenAbove = own.bottom < frame.top + 3 * margin;
  if (hiddenAbove || own.bottom > frame.bottom - margin)
    pane.scrollTop += own.bottom - frame.bottom + margin;
}

async function copy() {
  const current = segments.filter(({ element }) => !element.classList.contains("stale"));
  const text = current.map(({ settled }) => settled).join("");
  if (!text) return relabel("Nothing to copy yet");
  const caveat = pane.dataset.state === "done" ? "" : ", but unfinished";
  try {
    await navigator.clipboard.writeText(text);
    relabel(`Copied${caveat}`);
  } catch {
    getSelection().selectAllChildren(pane); // the clipboard is missing or refused
    relabel(`Selected${caveat}`);
  }
}

function relabel(label) {
  copyButton.textContent = label;
  clearTimeout(labelTimer);
  labelTimer = setTimeout(() => (copyButton.textContent = "Copy"), LABEL_MS);
}

copyButton.addEventListener("click", copy);
source.addEventListener("input", () => (following = true));
for (const type of ["wheel", "pointerdown", "focusin"])
  pane.addEventListener(type, () => (following = false), { passive: true });
