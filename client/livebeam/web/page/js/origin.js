// Marks, in the source, the words that a word of the translation came from.

import { byId, html } from "./dom.js";
import { offsetsIn } from "./edits.js";

const [source, mirror] = ["source", "mirror"].map(byId);

/** `word` is one of the segment's best hypothesis. */
export function show(segment, word) {
  const text = source.value;
  if (!word.source || !text.startsWith(segment.source, segment.start)) return hide();
  const offsets = offsetsIn(segment.source);
  const [start, end] = [word.source.start, word.source.end].map(
    (offset) => segment.start + offsets[offset - segment.result.segment.start],
  );
  const mark = html("mark", {}, text.slice(start, end));
  // A text area shows an empty last line, which a block would drop.
  mirror.replaceChildren(text.slice(0, start), mark, text.slice(end) + "\n");
  Object.assign(mirror.style, {
    width: `${source.clientWidth}px`,
    height: `${source.clientHeight}px`,
    padding: getComputedStyle(source).padding,
  });
  mirror.hidden = false;
  const top = mark.offsetTop - source.scrollTop;
  if (top < 0 || top + mark.offsetHeight > source.clientHeight)
    source.scrollTop = mark.offsetTop - source.clientHeight / 2;
  mirror.scrollTop = source.scrollTop;
}

export function hide() {
  mirror.hidden = true;
}

source.addEventListener("scroll", () => (mirror.scrollTop = source.scrollTop));
source.addEventListener("input", hide);
addEventListener("resize", hide);
