// The scorer: sends the pasted lines as they change.

import { score } from "./api.js";
import { byId, showWarnings } from "./dom.js";
import { count } from "./format.js";
import { Latest, pause } from "./latest.js";
import { metricCards } from "./metrics.js";
import { explainedSegment } from "./ngrams.js";
import { clearFailure } from "./notice.js";

const KEYSTROKE_MS = 200;
const MOST_EXPLAINED = 100;
const EXAMPLE = {
  candidates: ["The cat sat on the mat all day.", "Oh I love you so much.", "the the the the the"],
  references: [
    "The cat sat on a mat all day long.",
    "I love you so much.",
    "the dog is in the garden",
  ],
};
const [candidateArea, referenceAreas] = ["candidates", "references"].map(byId);
const latest = new Latest();
let segments = [];

export const enter = rescore;
export const leave = () => latest.cancel();

function rescore() {
  latest.run(async (signal) => {
    await pause(KEYSTROKE_MS, signal);
    const candidates = linesOf(candidateArea);
    const sets = [...referenceAreas.children].map(linesOf).filter((lines) => lines.length);
    const problem = whyNot(candidates, sets);
    if (problem) return setStatus(problem, false);

    const all = candidates.length <= MOST_EXPLAINED;
    const request = {
      candidates,
      references: candidates.map((_, line) => sets.map((lines) => lines[line])),
      metrics: ["bleu", "chrf", "prf", "accuracy"],
      tokenizer: byId("tokenizer").value,
      brevity: byId("brevity").value,
      lowercase: byId("lowercase").checked,
      chrf_lowercase: byId("lowercase").checked,
      explain: true,
      worst: all ? 0 : MOST_EXPLAINED,
    };
    const system = await score(request, signal).catch((error) => {
      if (!signal.aborted) setStatus("", false); // the old scores are of other texts
      throw error;
    });
    clearFailure();
    segments = system.segments;
    byId("metrics").replaceChildren(...metricCards(system.scores));
    showWarnings(byId("score-warnings"), system.warnings);
    showSegments();
    const which = all ? "" : ` The ${MOST_EXPLAINED} with the lowest BLEU are shown below.`;
    setStatus(`Scored ${count(candidates.length, "line")}.${which}`, true);
  }, rescore);
}

function linesOf({ value }) {
  return value ? value.replace(/\n$/, "").split("\n") : [];
}

function whyNot(candidates, sets) {
  if (!candidates.length || !sets.length)
    return "Paste candidates and their references to see the scores.";
  const odd = sets.find((lines) => lines.length !== candidates.length);
  if (!odd) return "";
  const [ours, theirs] = [candidates, odd].map((lines) => count(lines.length, "line"));
  return `The candidates have ${ours}, but the references have ${theirs}.`;
}

function setStatus(text, scored) {
  byId("score-status").textContent = text;
  byId("scores").hidden = !scored;
}

function showSegments() {
  const order = Number(byId("order").value);
  byId("explained").replaceChildren(...segments.map((segment) => explainedSegment(segment, order)));
}

byId("scorer").addEventListener("input", ({ target }) =>
  target.id === "order" ? showSegments() : rescore(),
);
byId("add-references").addEventListener("click", () => {
  const area = referenceAreas.firstElementChild.cloneNode();
  area.value = "";
  area.ariaLabel = `References ${referenceAreas.children.length + 1}`;
  referenceAreas.append(area);
  area.focus();
});
byId("score-example").addEventListener("click", () => {
  candidateArea.value = EXAMPLE.candidates.join("\n");
  for (const area of referenceAreas.children) area.value = "";
  referenceAreas.firstElementChild.value = EXAMPLE.references.join("\n");
  rescore();
});
