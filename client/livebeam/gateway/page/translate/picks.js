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
export const prefixOf = (sentence) => picks.find((pick) => isOf(pick, sentence))?.prefix ?? "";

export function set({ source, start }, prefix) {
  drop((pick) => pick.start === start);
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
  keep(
    picks.flatMap((pick) => {
      if (endOf(pick) <= head) return [pick];
      return pick.start >= text.length - foot ? [{ ...pick, start: pick.start + shift }] : [];
    }),
  );
  text = value;
}

/** The `segment_prefixes` of a request for the text from `from` to `to`. */
export function between(from, to) {
  const codePoints = (end) => [...text.slice(from, end)].length;
  return picks
    .filter((pick) => pick.start >= from && endOf(pick) <= to)
    .map((pick) => ({
      start: codePoints(pick.start),
      end: codePoints(endOf(pick)),
      prefix: pick.prefix,
    }));
}

/**
 * An edit beside a sentence can make it part of a longer one, which only the server can tell.
 * Ends the pick that it refused for that reason, and returns whether there was one.
 */
export function dropRefused(error, from, to) {
  if (error.field !== "segment_prefixes") return false;
  const named = error.message.match(/no segment from (\d+)/)?.[1];
  const before = picks.length;
  drop(({ start }) => {
    if (start < from || start >= to) return false;
    return named === undefined || [...text.slice(from, start)].length === Number(named);
  });
  return picks.length < before;
}
