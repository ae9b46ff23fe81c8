// A card for each metric, and each scored segment with its matched n-grams highlighted.

import { bar, html, withSpans } from "../common/dom.js";
import { decimal } from "../common/format.js";

// A part is [name, share from 0 to 1, figure].
const precisionAndRecall = ({ precision, recall }) => [
  ["precision", precision / 100, decimal(precision, 1)],
  ["recall", recall / 100, decimal(recall, 1)],
];
const fraction = (name, part, whole) => [name, whole ? part / whole : 0, `${part}/${whole}`];

const METRICS = {
  bleu: {
    title: "BLEU",
    parts: ({ matches, totals, brevityPenalty }) => [
      ...matches.map((matched, index) => fraction(`${index + 1}-grams`, matched, totals[index])),
      ["brevity", brevityPenalty, decimal(brevityPenalty, 3)],
    ],
  },
  chrf: {
    title: "chrF",
    parts: precisionAndRecall,
    note: "Character n-grams, so a near miss still counts.",
  },
  prf: { title: "Word F-measure", parts: precisionAndRecall, note: "Blind to the order of words." },
  accuracy: {
    title: "Accuracy",
    parts: ({ matches, totals }) => [fraction("in place", matches[0], totals[0])],
    note: "Position by position, so one extra word spoils the rest.",
  },
};

export function metricCards(scores) {
  return scores.map((score) => {
    const { title, parts, note } = METRICS[score.metric];
    const rows = parts(score).flatMap(([name, share, figure]) => [
      html("span", {}, name),
      bar(share),
      html("span", { class: "number" }, figure),
    ]);
    return html(
      "div",
      { class: "card metric", "data-metric": score.metric, title: score.signature },
      html("h2", {}, title),
      html("p", { class: "figure" }, decimal(score.score, 1)),
      html("div", { class: "parts" }, ...rows),
      note ? html("p", { class: "quiet" }, note) : "",
    );
  });
}

/**
 * With `order` 0, each token is shaded by the longest match that it is part of. `setNumbers` says
 * which set each reference is from.
 */
export function explainedSegment({ index, scores, explanation }, order, setNumbers) {
  const { candidate, references } = explanation;
  // They come shortest first, so a longer match paints over a shorter one.
  const ngrams = explanation.ngrams.filter((each) => !order || each.order === order);
  const [matched, clipped] = ["MATCHED", "CLIPPED"].map((name) =>
    ngrams.filter(({ outcome }) => outcome === `NGRAM_OUTCOME_${name}`),
  );
  const referenceLine = (reference, at) => {
    const label = references.length > 1 ? `reference ${setNumbers[at]}` : "reference";
    return line("reference", label, reference, foundIn(reference, candidate, matched), []);
  };
  return html(
    "li",
    {},
    html("span", { class: "quiet" }, index + 1),
    html(
      "div",
      {},
      line("candidate", "candidate", candidate, matched, clipped),
      ...references.map(referenceLine),
    ),
    html(
      "span",
      { class: "number" },
      html("span", { class: "quiet" }, "BLEU "),
      decimal(scores[0].score, 1),
    ),
  );
}

/** The server names one reference for each match, but every one that has the n-gram shows it. */
function foundIn(reference, candidate, matched) {
  const keyOf = ({ tokens }, start, order) =>
    JSON.stringify(tokens.slice(start, start + order).map(({ text }) => text));
  const places = new Map(); // for each n-gram, its unused starts in the reference, last first
  for (const order of new Set(matched.map((ngram) => ngram.order))) {
    for (let start = reference.tokens.length - order; start >= 0; start--) {
      const key = keyOf(reference, start, order);
      if (!places.has(key)) places.set(key, []);
      places.get(key).push(start);
    }
  }
  return matched
    .map(({ start, order }) => ({ order, start: places.get(keyOf(candidate, start, order))?.pop() }))
    .filter(({ start }) => start !== undefined);
}

/** For each token, the order of the last of these n-grams that it is part of, or 0. */
function ordersOf(tokens, ngrams) {
  const orders = tokens.map(() => 0);
  for (const { start, order } of ngrams) orders.fill(order, start, start + order);
  return orders;
}

function line(role, label, { text, tokens }, ...ngrams) {
  const [orders, clipped] = ngrams.map((some) => ordersOf(tokens, some));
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
    html("span", { class: "role" }, label),
    html("span", { dir: "auto" }, ...nodes),
  );
}
