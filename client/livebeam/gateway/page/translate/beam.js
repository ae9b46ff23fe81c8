// The list of hypotheses under the translator.

import { lagIsOff } from "../common/controls.js";
import { bar, byId, html } from "../common/dom.js";
import { count, decimal } from "../common/format.js";

const CONTEXT_CHARACTERS = 80;

/** `settled` is all that has settled of the segment, and `sentence` is its number. */
export function showBeam(update, settled, sentence) {
  const { result, step } = update;
  const rows = result
    ? result.hypotheses.map(({ text, score }) => ({
        ...parting(text, result.hypotheses[0].text),
        score,
      }))
    : update.hypotheses.map((hypothesis) => ({
        ...hypothesis,
        shared: lastWords(settled.trimStart()),
      }));
  byId("beam").replaceChildren(...rows.map(row));
  const emptied = result?.stopReason === "STOP_REASON_BEAM_EMPTY";
  if (emptied && rows.length < result.search.beamWidth && !lagIsOff()) {
    const note =
      "The other hypotheses fell behind and were dropped. Turn the lag off to keep them.";
    byId("beam").append(html("li", { class: "note quiet" }, note));
  }
  byId("beam").classList.toggle("live", !result);
  byId("beam-status").textContent = [
    `sentence ${sentence}`,
    result
      ? `${count(step, "step")} in ${Math.round(result.searchSeconds * 1000)} ms`
      : `step ${step}`,
  ].join(" · ");
}

export function clearBeam() {
  const hint = "The hypotheses appear here, best first, while the search weighs them.";
  byId("beam").replaceChildren(html("li", { class: "empty" }, hint));
  byId("beam-status").textContent = "";
}

function row({ shared, tail, score, finished }) {
  const end = finished ? [html("span", { class: "tag" }, "finished")] : [];
  return html(
    "li",
    {},
    html(
      "span",
      { class: "text", dir: byId("translation").dir },
      html("span", { class: "shared" }, shared),
      html("span", { class: "own" }, tail),
      ...end,
    ),
    bar(Math.min(1, Math.exp(score))),
    html("span", { class: "number", title: "Score" }, decimal(score, 3)),
  );
}

/** Splits a runner-up at the word where it leaves the best text. */
function parting(text, best) {
  const [words, bestWords] = [text, best].map((each) => each.split(/(?= )/));
  const first = Math.max(
    0,
    words.findIndex((word, index) => word !== bestWords[index]),
  );
  return { shared: words.slice(0, first).join(""), tail: words.slice(first).join("") };
}

function lastWords(text) {
  if (text.length <= CONTEXT_CHARACTERS) return text;
  return (
    "…" +
    [...text]
      .slice(-CONTEXT_CHARACTERS)
      .join("")
      .replace(/^\S*(?= )/, "")
  );
}
