// The words that the user has picked. A pick moves with its sentence, and ends when that changes.

import { byId } from "../common/dom.js";
import { load, save } from "../common/saved.js";
import { unchanged } from "./edits.js";

let text = load("source", "");
// Each is { source, start, prefix }: a sentence, its place in `text`, and how its translation starts.
let picks = load("picks", []).filter(({ source, start }) => text.startsWith(source, start));

const endOf = ({ source, start }) => start + source.length;
const isOf = (pick, { source, start }) => pick.start === start && pick.source === source;

function keep(kept) {
  picks = kept;
  save("picks", picks);
}

/** `sentence` has a `source` and a `start`, as a Segment does. */
export const prefixOf = (sentence, among = picks) =>
  among.find((pick) => isOf(pick, sentence))?.prefix ?? "";

export function set({ source, start, end }, prefix) {
  drop((pick) => pick.start < end && endOf(pick) > start);
  if (prefix) keep([...picks, { source, start, prefix }]);
}

export function drop(ends = () => true) {
  keep(picks.filter((pick) => !ends(pick)));
}

/** Catches up with the text area. */
export function follow() {
  const { value, selectionEnd } = byId("source");
  const { head, foot } = unchanged(text, value, selectionEnd);
  const shift = value.length - text.length;
  drop((pick) => endOf(pick) > head && pick.start < text.length - foot);
  for (const pick of picks) if (endOf(pick) > head) pick.start += shift;
  keep(picks);
  text = value;
}

/** The picks to send with `whole`, a start of the text. They are copies, which no edit moves. */
export function within(whole) {
  const lineOf = ({ start }) => whole.slice(whole.lastIndexOf("\n", start) + 1).split("\n", 1)[0];
  return picks
    .map((pick) => ({ ...pick, line: lineOf(pick), original: pick }))
    .filter((pick) => endOf(pick) <= whole.length && pick.line !== pick.refusedIn);
}

/** For a request whose text is `whole` from `offset` on. */
export function asSegmentPrefix(pick, whole, offset) {
  const codePoints = (end) => [...whole.slice(offset, end)].length;
  return { start: codePoints(pick.start), end: codePoints(endOf(pick)), prefix: pick.prefix };
}

/**
 * An edit beside a sentence can make it part of a longer one, which only the server can tell. That
 * is so while another is typed before it, so the pick only rests until its line changes.
 */
export function withoutRefused(sent, segmentPrefixes, { message }) {
  const named = Number(message.match(/no segment from (\d+)/)?.[1]);
  const one = sent[segmentPrefixes.findIndex(({ start }) => start === named)];
  const refused = one ? [one] : sent;
  for (const { original, line } of refused) original.refusedIn = line;
  return sent.filter((pick) => !refused.includes(pick));
}
