// Cuts sentences into subtitles that can be read in passing.

const [LINE_COLUMNS, LONGEST_SECONDS, SHORTEST_SECONDS, PAUSE_SECONDS] = [42, 7, 1, 1.5];
const WIDE = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}";
const WORD = new RegExp(`\\s*(?:[${WIDE}]\\p{P}*|[^\\s${WIDE}]{1,${LINE_COLUMNS}}\\p{M}*)`, "gu");
const DOUBLE_WIDTH = new RegExp(`[${WIDE}\\p{sc=Hangul}\\u3000-\\u303f\\uff01-\\uff60]`, "gu");

const columns = (text) => [...text].length + (text.match(DOUBLE_WIDTH)?.length ?? 0);
const textOf = (words) =>
  words
    .map(({ text }) => text)
    .join("")
    .replace(/\s+/g, " ")
    .trim();
const secondsOf = (words) => words.at(-1).end - words[0].start;

/** Each cue has `start`, `end` and one or two `lines`. They are in order, and none overlap. */
export function cuesOf(sentences) {
  const runs = sentences.map(timedWords).filter((words) => words.length);
  const cues = runs.flatMap(divided).map((words) => ({
    start: words[0].start,
    end: words.at(-1).end,
    lines: linesOf(words),
  }));
  let free = 0;
  return cues.map(({ start, end, lines }, index) => {
    start = Math.max(start, free);
    const wanted = Math.max(end, start + SHORTEST_SECONDS);
    free = Math.max(Math.min(wanted, cues[index + 1]?.start ?? wanted), start + 0.1);
    return { start, end: free, lines };
  });
}

/** A translation's words have no times of their own, so they share the sentence's by length. */
function timedWords({ text, start, end, words }) {
  const timeAt = (offset) => start + ((end - start) * offset) / text.length;
  return [...text.matchAll(WORD)].map(({ 0: word, index }) => {
    const spoken = words.findLast(([offset]) => offset < index + word.length);
    const [from, to] = spoken?.slice(1) ?? [timeAt(index), timeAt(index + word.length)];
    return { text: word, start: from, end: to };
  });
}

/** Halves them until each part fits: at a pause, or else near the middle, best after a comma. */
function divided(words) {
  let cut = words.findIndex((word, at) => at && word.start - words[at - 1].end > PAUSE_SECONDS);
  if (cut < 0) {
    const fits = linesOf(words).every((line) => columns(line) <= LINE_COLUMNS);
    if (words.length === 1 || (fits && secondsOf(words) <= LONGEST_SECONDS)) return [words];
    cut = middleOf(words, 12);
  }
  return [words.slice(0, cut), words.slice(cut)].flatMap(divided);
}

function linesOf(words) {
  if (words.length === 1 || columns(textOf(words)) <= LINE_COLUMNS) return [textOf(words)];
  const cut = middleOf(words, 0);
  return [textOf(words.slice(0, cut)), textOf(words.slice(cut))];
}

/** The most even cut. One after punctuation may lie `leeway` columns further from the middle. */
function middleOf(words, leeway) {
  const half = columns(textOf(words)) / 2;
  let width = 0;
  const costs = words.slice(0, -1).map(({ text }) => {
    width += columns(text);
    return Math.abs(width - half) - (/\p{P}$/u.test(text) ? leeway : 0);
  });
  return costs.indexOf(Math.min(...costs)) + 1;
}
