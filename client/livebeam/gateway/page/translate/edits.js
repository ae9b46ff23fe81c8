// What an edit of the source leaves standing of its translation.

const SENTENCE_END = /([.!?…。！？؟।۔።]["'”’»)\]」』）]*|\n)\s*$/u;

// Only in scripts that put spaces between words can the last one be told from the rest.
const OPEN_WORD = /[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\p{Mark}]+$/u;

export const withoutOpenWord = (text) => text.replace(OPEN_WORD, "").trimEnd();
export const looksUnfinished = (text) => !SENTENCE_END.test(text);

/**
 * The lengths of the start and the end that an edit left alone. Where the text repeats itself,
 * only the caret, which stands after the edit, tells which copy is the new one.
 */
export function unchanged(before, now, caret = now.length) {
  const room = Math.min(before.length, now.length);
  let [head, foot] = [0, 0];
  const growFoot = (most) => {
    while (foot < most && before.at(-1 - foot) === now.at(-1 - foot)) foot++;
  };
  growFoot(Math.min(room, now.length - caret));
  while (head < room - foot && before[head] === now[head]) head++;
  growFoot(room - head);
  return { head, foot };
}

/**
 * Compares the text that `segments` were made from with the text as it is now. Returns:
 * - kept: the leading segments that need no new search, and that `stillHolds`;
 * - related: whether the rest was edited, and not replaced, so that its old translation helps.
 */
export function survivors(segments, before, now, stillHolds) {
  const { head, foot } = unchanged(before, now);
  // Only the first word of the next segment shows that this one still ends where it did.
  const isIntact = ({ source, start }) => start + source.search(/\s|$|(?<=\p{sc=Han})/u) < head;
  const stands = (segment, next) => segment?.result && stillHolds(segment) && next && isIntact(next);
  let number = 0;
  while (stands(segments[number], segments[number + 1])) number++;
  // A pair of tags may reach over a sentence's end, so their line is sent whole.
  while (number && sharesTags(now, segments[number - 1].end)) number--;
  const kept = segments.slice(0, number);
  const start = kept.at(-1)?.end ?? 0;
  return { kept, related: 2 * (head - start + foot) > before.length - start };
}

function sharesTags(text, cut) {
  return text[cut] !== "\n" && text.slice(text.lastIndexOf("\n", cut) + 1, cut).includes("<");
}

/** Turns the server's offsets in `text`, which count code points, into JavaScript's. */
export function offsetsIn(text) {
  const offsets = [0];
  for (const character of text) offsets.push(offsets.at(-1) + character.length);
  return offsets;
}
