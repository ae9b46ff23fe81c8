// The translator: keeps the translation in step with what is typed.

import * as alternatives from "./alternatives.js";
import { decode } from "./api.js";
import { clearBeam, showBeam } from "./beam.js";
import * as controls from "./controls.js";
import { byId, showWarnings } from "./dom.js";
import { looksUnfinished, offsetsIn, survivors, withoutOpenWord } from "./edits.js";
import * as glossary from "./glossary.js";
import { Latest, pause } from "./latest.js";
import { clearFailure } from "./notice.js";
import * as origin from "./origin.js";
import { provisional, Segment } from "./segment.js";

const KEYSTROKE_MS = 90;
const STOPPED_TYPING_MS = 900;
const SLOW_STEP_MS = 260;

const [source, output, announcer] = ["source", "translation", "announcer"].map(byId);
const latest = new Latest();
// The end of the previous translation stays until the new one overtakes it, so nothing blinks.
const leftover = provisional("");
let segments = [];
let translated = ""; // the text that the segments were made from
let cutShort = false; // their search has not reached its end
let upToDate = true;
let active = false;

export function enter() {
  active = true;
  if (upToDate && segments.length) return;
  afresh();
}

export function leave() {
  active = false;
  latest.cancel();
  alternatives.close();
}

function afresh(delay = 0) {
  start(async (signal) => {
    await pause(delay, signal);
    await translate(source.value, { kept: [], prefix: "", related: false }, false, signal);
  });
}

function followEdit(typing) {
  const catchUp = async (text, incomplete, signal) => {
    await translate(text, survivors(segments, translated, text), incomplete, signal);
  };
  start(async (signal) => {
    await pause(KEYSTROKE_MS, signal);
    if (typing && looksUnfinished(source.value)) {
      const words = withoutOpenWord(source.value); // half a word would be translated as nonsense
      if (words !== translated || cutShort) await catchUp(words, looksUnfinished(words), signal);
      await pause(STOPPED_TYPING_MS, signal);
    }
    await catchUp(source.value, false, signal);
  });
}

/** Runs `work` in place of whatever is running. */
function start(work) {
  upToDate = false;
  if (!active) return;
  alternatives.close();
  origin.hide();
  output.dataset.state = "working";
  latest.run(async (signal) => {
    try {
      await controls.ready();
      await work(signal);
    } catch (error) {
      if (!signal.aborted) output.dataset.state = "failed";
      throw error;
    }
    upToDate = true;
    output.dataset.state = "done";
  }, afresh);
}

/** Searches again for all that follows the kept segments. */
async function translate(whole, { kept, prefix, related }, incomplete, signal) {
  const offset = kept.at(-1)?.end ?? 0;
  const text = whole.slice(offset);
  const stale = (textOf) =>
    related ? segments.slice(kept.length).map(textOf).join("") + leftover.textContent : "";
  const previous = stale(({ settled, tail }) => settled + tail);
  const shown = stale(({ element }) => element.textContent); // with the words that were held back
  const begin = () => {
    [segments, translated] = [[...kept], whole];
    leftover.textContent = "";
    output.replaceChildren(...kept.map(({ element }) => element), leftover);
    announcer.replaceChildren();
  };
  if (!text.trim()) {
    begin();
    clearBeam();
    return showAllWarnings();
  }

  const offsets = offsetsIn(text);
  let segment;
  let grown = "";
  for await (const update of updates(
    { text, prefix, previous, source_incomplete: incomplete },
    signal,
  )) {
    if (!segment) begin(); // not before, so that a failure leaves the old translation in view
    if (!segment || segment.result) {
      const [from, to] = [offsets[update.segment.start], offsets[update.segment.end]];
      segment = new Segment(text.slice(from, to), offset + from, segment ? "" : prefix, offerWords);
      segments.push(segment);
      leftover.before(segment.element);
    }
    show(segment, update, !incomplete);
    leftover.textContent = beyond(shown, grown + segment.element.textContent);
    if (segment.result) grown += segment.element.textContent;
  }
  leftover.textContent = "";
  showAllWarnings();
}

/** What `previous` has after as many words as `text` has. */
function beyond(previous, text) {
  if (previous.startsWith(text)) return previous.slice(text.length);
  const words = (each) => each.match(/\s*\S+/g) ?? [];
  const rest = words(previous).slice(words(text).length).join("");
  return text === text.trimEnd() ? rest : rest.trimStart();
}

function offerWords(segment, index, element) {
  // A pick would cancel the search for the rest of the text.
  if (!upToDate) return;
  alternatives.open(segment, index, element, (prefix) =>
    start((signal) => pick(segment, index, prefix, signal)),
  );
}

async function pick(segment, index, prefix, signal) {
  let after;
  for await (const update of updates({ text: segment.source, split: false, prefix }, signal)) {
    if (after === undefined) {
      after = segment.restart(prefix);
      announcer.replaceChildren();
    }
    if (update.result) update.settled += after;
    show(segment, update, true);
  }
  showAllWarnings();
  if (document.activeElement === document.body)
    segment.element.querySelectorAll(".word")[index]?.focus();
}

async function* updates(request, signal) {
  const options = controls.translatorOptions();
  const extras = { n_best: options.beam_width, glossary: glossary.entries(), alignments: true };
  for await (const update of decode({ ...options, ...extras, ...request }, signal)) {
    clearFailure();
    cutShort = true;
    yield update;
    if (byId("slow").checked && !update.result) await pause(SLOW_STEP_MS, signal);
  }
  cutShort = false;
}

function show(segment, update, announce) {
  segment.apply(update);
  showBeam(update, segment.settled, segments.indexOf(segment) + 1);
  if (announce && update.settled) announcer.append(update.settled);
}

function showAllWarnings() {
  showWarnings(
    byId("warnings"),
    segments.flatMap(({ result }) => result?.warnings ?? []),
  );
}

async function copy({ target }) {
  getSelection().selectAllChildren(output); // all that can be done where there is no clipboard
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(segments.map(({ settled }) => settled).join(""));
  getSelection().removeAllRanges();
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
}

/** After this, no edit keeps a segment that was made under other options. */
function optionsChanged(delay) {
  translated = "";
  afresh(delay);
}

source.addEventListener("input", ({ inputType }) => followEdit(inputType !== "insertFromPaste"));
source.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) afresh();
});
byId("examples").addEventListener("click", ({ target }) => {
  if (!target.value) return;
  source.value = target.value;
  afresh();
});
byId("afresh").addEventListener("click", () => afresh());
byId("slow").addEventListener("change", ({ target }) => target.checked && afresh());
byId("copy").addEventListener("click", copy);
controls.onChange(() => optionsChanged(0));
glossary.onChange(() => optionsChanged(4 * KEYSTROKE_MS));
clearBeam();
