// A card for each metric: its score, and the parts that it is made of.

import { bar, html } from "../common/dom.js";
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
