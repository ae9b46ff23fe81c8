// One scored segment, with its matched n-grams highlighted in the candidate and the references.

import { html, withSpans } from "./dom.js";
import { decimal } from "./format.js";

/** With `order` 0, each token is shaded by the longest match that it is part of. */
export function explainedSegment({ index, scores, explanation }, order) {
  const { candidate, references, ngrams } = explanation;
  const [own, ...theirs] = [candidate, ...references].map(({ tokens }) => tokens.map(() => 0));
  const clipped = candidate.tokens.map(() => false);
  // They come shortest first, so a longer match paints over a shorter one.
  for (const ngram of ngrams.filter((each) => !order || each.order === order)) {
    const paint = (marks, start, value) => marks.fill(value, start, start + ngram.order);
    if (ngram.outcome === "NGRAM_OUTCOME_CLIPPED") paint(clipped, ngram.start, true);
    if (ngram.outcome !== "NGRAM_OUTCOME_MATCHED") continue;
    paint(own, ngram.start, ngram.order);
    paint(theirs[ngram.reference], ngram.referenceStart, ngram.order);
  }
  return html(
    "li",
    {},
    html("span", { class: "quiet" }, index + 1),
    html(
      "div",
      {},
      line("candidate", candidate, own, clipped),
      ...references.map((reference, number) => line("reference", reference, theirs[number], [])),
    ),
    html(
      "span",
      { class: "number" },
      html("span", { class: "quiet" }, "BLEU "),
      decimal(scores[0].score, 1),
    ),
  );
}

function line(role, { text, tokens }, orders, clipped) {
  const nodes = withSpans(text, tokens, (piece, index) => {
    const order = orders[index];
    if (order)
      return html("mark", { "data-order": order, title: `In a matched ${order}-gram` }, piece);
    const title = "Clipped: no reference has it this often";
    return clipped[index] ? html("span", { class: "clipped", title }, piece) : piece;
  });
  return html(
    "p",
    { class: role },
    html("span", { class: "role" }, role),
    html("span", { dir: "auto" }, ...nodes),
  );
}
