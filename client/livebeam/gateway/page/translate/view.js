// The translator: keeps the translation in step with what is typed.

import { decode, isSilent } from "../common/api.js";
import * as controls from "../common/controls.js";
import { byId } from "../common/dom.js";
import { Latest, pause } from "../common/latest.js";
import { clearFailure } from "../common/notice.js";
import { paste, remember } from "../common/saved.js";
import * as alternatives from "./alternatives.js";
import { clearBeam, showBeam } from "./beam.js";
import { looksUnfinished, offsetsIn, survivors, unchanged, withoutOpenWord } from "./edits.js";
import { glossary } from "../common/glossary.js";
import * as origin from "./origin.js";
import * as output from "./output.js";
import * as picks from "./picks.js";
import { Segment } from "./segment.js";

const KEYSTROKE_MS = 90;
const STOPPED_TYPING_MS = 900;
const SLOW_STEP_MS = 260;

const [source, announcer, examples] = ["source", "announcer", "examples"].map(byId);
const latest = new Latest();
let translated; // the text that the segments were made from, while their options still hold
let cutShort = false; // their search has not reached its end
let edits = 0;
let wordOpenUntil = 0; // until this time, the source's last word counts as half typed
let keepingUp; // the signal of the work that will take in further edits by itself
let upToDate = false;
let active = false;

export function enter() {
  active = true;
  if (!upToDate) resume();
}

export function leave() {
  active = false;
  latest.cancel();
  alternatives.close();
}

/** Cancels the search, and translates whatever is missing or out of date. */
function resume(delay = 0) {
  wordOpenUntil = 0;
  picks.follow();
  markStale(source.value);
  start((signal) => keepUp(delay, signal));
}

/** Translates all of the text, with no pull from earlier output. */
function redo(delay) {
  translated = undefined;
  resume(delay);
}

function afresh() {
  picks.drop();
  redo();
}

/** A keystroke cancels nothing, or no answer that takes longer than the next one would show. */
function followEdit({ inputType }) {
  if (inputType === "insertFromPaste") return resume(KEYSTROKE_MS);
  const { value, selectionEnd } = source;
  const isOpen = !value.slice(selectionEnd).trim() && looksUnfinished(value);
  wordOpenUntil = isOpen ? performance.now() + STOPPED_TYPING_MS : 0;
  edits++;
  picks.follow();
  if (wanted() !== translated) markStale(wanted());
  if (!keepingUp || keepingUp.aborted || isSilent())
    start((signal) => keepUp(KEYSTROKE_MS, signal));
}

const isTyping = () => performance.now() < wordOpenUntil;

/** Half a word would be translated as nonsense. */
const wanted = (typing = isTyping()) => (typing ? withoutOpenWord(source.value) : source.value);

/** Searches for the newest text, one call at a time, until there is no newer. */
async function keepUp(delay, signal) {
  keepingUp = signal;
  try {
    for (; ; delay = KEYSTROKE_MS) {
      await pause(delay, signal);
      const [seen, typing] = [edits, isTyping()];
      const text = wanted(typing);
      if (typing && text === translated && !cutShort) output.markStale([]);
      else await translate(text, typing && looksUnfinished(text), picks.within(text), signal);
      if (!typing && seen === edits) return;
    }
  } finally {
    if (keepingUp === signal) keepingUp = undefined;
  }
}

/** Runs `work` in place of whatever is running. */
function start(work) {
  upToDate = false;
  if (!active) return;
  alternatives.close();
  origin.hide();
  output.setState("working");
  latest.run(async (signal) => {
    try {
      await controls.ready();
      glossary.use(controls.languagePair());
      await work(signal);
    } catch (error) {
      if (!signal.aborted) output.setState("failed");
      throw error;
    }
    upToDate = true;
    output.setState("done");
  }, resume);
}

const hasItsPick = (segment) => segment.prefix === picks.prefixOf(segment);

function standing(text) {
  if (translated === undefined) return { kept: [], related: false };
  return survivors(output.segments, translated, text, hasItsPick);
}

function markStale(text) {
  output.markStale(output.segments.slice(standing(text).kept.length));
}

/** Whether the source has since been edited before this place in `text`, or at it. */
const isEditedBy = (place, text) => wanted() !== text && unchanged(text, wanted()).head <= place;

/**
 * Searches again for all that follows the segments that still stand. It stops after a segment that
 * has been edited meanwhile.
 */
async function translate(whole, incomplete, picked, signal) {
  const { kept, related } = standing(whole);
  const offset = kept.at(-1)?.end ?? 0;
  const text = whole.slice(offset);
  const replaced = output.segments.slice(kept.length);
  const stale = (textOf) => (related ? output.textAfter(kept.length, textOf) : "");
  // Otherwise the words of a pick would pull the search their way after it has ended.
  const previous = replaced.every(hasItsPick) ? stale(({ settled, tail }) => settled + tail) : "";
  const shown = stale(({ element }) => element.textContent); // with the words that were held back
  // Where the source has no spaces, the server adds them only between the segments of one call.
  const adjoins = kept.length && replaced[0].start === offset;
  const space = adjoins && replaced[0].settled.startsWith(" ") ? " " : "";
  const begin = () => {
    translated = whole;
    output.keepOnly(kept);
    announcer.replaceChildren();
  };
  if (!text.trim()) {
    begin();
    cutShort = false;
    clearFailure();
    controls.showDetected(kept[0]?.result.language);
    return clearBeam();
  }

  output.markStale(replaced);
  const sent = picked.filter(({ start }) => start >= offset);
  const segment_prefixes = sent.map((pick) => picks.asSegmentPrefix(pick, whole, offset));
  const request = { text, segment_prefixes, previous, source_incomplete: incomplete };
  // The sentences that stand are not sent, but say more of the language than a few new words do.
  request.likely_language = kept.at(-1)?.result.language;
  const offsets = offsetsIn(text);
  let segment;
  let grown = "";
  try {
    for await (const update of updates(request, signal)) {
      if (!segment) {
        begin(); // not before, so that a failure leaves the old translation in view
        update.settled = space + update.settled;
      }
      if (segment?.result && isEditedBy(segment.end, whole)) return;
      if (!segment || segment.result) {
        const [from, to] = [offsets[update.segment.start], offsets[update.segment.end]];
        segment = new Segment(text.slice(from, to), offset + from, offerWords);
        segment.prefix = picks.prefixOf(segment, sent);
        output.add(segment);
      }
      show(segment, update, !incomplete);
      output.showLeftover(shown, grown + segment.element.textContent);
      output.followTyping(segment);
      if (segment.result) grown += segment.element.textContent;
    }
  } catch (error) {
    if (error.field !== "segment_prefixes" || !sent.length) throw error;
    return translate(whole, incomplete, picks.withoutRefused(sent, segment_prefixes, error), signal);
  }
  controls.showDetected(output.segments[0]?.result?.language);
  output.showLeftover();
  output.showAllWarnings();
}

function offerWords(segment, index, element) {
  // A pick would cancel the search for the rest of the text.
  if (!upToDate) return;
  alternatives.open(segment, index, element, (prefix) => {
    picks.set(segment, prefix);
    output.markStale([segment]);
    start((signal) => pick(segment, index, prefix, signal));
  });
}

async function pick(segment, index, prefix, signal) {
  let after;
  const own = { ...controls.textOptions(segment.result), text: segment.source, split: false };
  try {
    for await (const update of updates({ ...own, prefix }, signal)) {
      if (after === undefined) {
        after = segment.restart(prefix);
        output.markStale([]);
        announcer.replaceChildren();
      }
      if (update.result) update.settled += after;
      show(segment, update, true);
    }
  } catch (error) {
    if (error.reason === "UNSATISFIABLE") picks.set(segment, ""); // or every later call would fail
    throw error;
  }
  output.showAllWarnings();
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
    const isWatched = byId("slow").checked && wanted() === translated;
    if (isWatched && !update.result) await pause(SLOW_STEP_MS, signal);
  }
  cutShort = false;
}

function show(segment, update, announce) {
  segment.apply(update);
  showBeam(update, segment.settled, output.segments.indexOf(segment) + 1);
  if (announce && update.settled) announcer.append(update.settled);
}

/** An example takes the place of another, but goes after a text of the user's own. */
function addExample({ target }) {
  if (!target.value) return;
  const isExample = [...examples.children].some(({ value }) => value === source.value);
  const own = isExample ? "" : source.value.replace(/(?<=[^\n])$/, "\n");
  paste(source, own + target.value);
}

/** A finished translation becomes the source. An unfinished one would lose some of the text. */
function swap() {
  const translation = active && upToDate && output.segments.map(({ settled }) => settled).join("");
  controls.swapLanguages();
  if (translation) paste(source, translation);
  byId("to").dispatchEvent(new Event("change", { bubbles: true }));
}

remember(source);
source.addEventListener("input", followEdit);
source.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) afresh();
});
examples.addEventListener("click", addExample);
byId("swap").addEventListener("click", swap);
byId("afresh").addEventListener("click", afresh);
byId("slow").addEventListener("change", ({ target }) => target.checked && redo());
controls.onChange(({ target }) => {
  if (target.tagName === "SELECT") picks.drop(); // they are words of another model or language
  glossary.use(controls.languagePair());
  redo();
});
glossary.onChange((terms) => {
  picks.drop((pick) => terms.some((term) => pick.source.toLowerCase().includes(term)));
  redo(4 * KEYSTROKE_MS);
});
clearBeam();
