// Marks, in the source, the words that a word of the translation came from.

import { byId, html } from "../common/dom.js";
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
  const range = copyOf(text);
  range.setStart(mirror.firstChild, start);
  range.setEnd(mirror.firstChild, end);
  // The marks lie over the copy. Within it, they could change where its lines wrap.
  const corner = mirror.getBoundingClientRect();
  const marks = [...range.getClientRects()].map(({ left, top, width, height }) =>
    sized(html("mark", {}), { left: left - corner.left, top: top - corner.top, width, height }),
  );
  mirror.append(...marks);
  const { offsetTop = source.scrollTop, offsetHeight = 0 } = marks[0] ?? {};
  const top = offsetTop - source.scrollTop;
  if (top < 0 || top + offsetHeight > source.clientHeight)
    source.scrollTop = offsetTop - source.clientHeight / 2;
  mirror.scrollTop = source.scrollTop;
}

/** Lays the text out as the text area does, and returns a range to measure it with. */
function copyOf(text) {
  mirror.textContent = text + "\n"; // a text area shows an empty last line, which a block drops
  const scrollbar = source.offsetWidth - source.clientWidth;
  const width = source.getBoundingClientRect().width - scrollbar;
  sized(mirror, { width, height: source.clientHeight });
  mirror.style.padding = getComputedStyle(source).padding;
  mirror.hidden = false;
  mirror.scrollTop = 0;
  return new Range();
}

function sized(element, lengths) {
  for (const [name, pixels] of Object.entries(lengths)) element.style[name] = `${pixels}px`;
  return element;
}

export function hide() {
  mirror.hidden = true;
}

source.addEventListener("scroll", () => (mirror.scrollTop = source.scrollTop));
source.addEventListener("input", hide);
addEventListener("resize", hide);
