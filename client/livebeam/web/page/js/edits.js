// What an edit of the source leaves standing of its translation.

const SENTENCE_END = /([.!?…。！？؟।]["'”’»)\]]*|\n)\s*$/u;

// Only in scripts that put spaces between words can the last one be told from the rest.
const OPEN_WORD = /[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\p{Mark}]+$/u;

export const withoutOpenWord = (text) => text.replace(OPEN_WORD, "").trimEnd();
export const looksUnfinished = (text) => !SENTENCE_END.test(text);

/**
 * Compares the text that `segments` were made from with the text as it is now. Returns:
 * - kept: the leading segments that need no new search;
 * - prefix: the user's pick in the next one, if its source is still whole;
 * - related: whether the rest was edited, and not replaced, so that its old translation helps.
 */
export function survivors(segments, before, now) {
  let head = 0;
  while (head < before.length && before[head] === now[head]) head++;
  let foot = 0;
  const room = Math.min(before.length, now.length) - head;
  while (foot < room && before.at(-1 - foot) === now.at(-1 - foot)) foot++;

  // Only the start of the next segment shows that this one still ends where it did.
  let number = 0;
  while (segments[number]?.result && segments[number + 1]?.start < head) number++;
  const kept = segments.slice(0, number);
  const start = kept.at(-1)?.end ?? 0;
  return {
    kept,
    prefix: segments[number]?.end <= head ? segments[number].prefix : "",
    related: 2 * (head - start + foot) > before.length - start,
  };
}

/** Turns the server's offsets in `text`, which count code points, into JavaScript's. */
export function offsetsIn(text) {
  const offsets = [0];
  for (const character of text) offsets.push(offsets.at(-1) + character.length);
  return offsets;
}
