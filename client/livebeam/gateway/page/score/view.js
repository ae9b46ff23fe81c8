// The scorer: sends the pasted lines as they change.

import { score } from "../common/api.js";
import { byId } from "../common/dom.js";
import { count } from "../common/format.js";
import { Latest, pause } from "../common/latest.js";
import { clearFailure, showWarnings } from "../common/notice.js";
import { paste, remember } from "../common/saved.js";
import * as references from "./references.js";
import { explainedSegment, metricCards } from "./results.js";

const KEYSTROKE_MS = 200;
const MOST_EXPLAINED = 100;
const EXAMPLE = {
  candidates: "The cat sat on the mat all day.\nOh I love you so much.\nthe the the the the",
  references: "The cat sat on a mat all day long.\nI love you so much.\nthe dog is in the garden",
};
const [candidateArea, status, scores] = ["candidates", "score-status", "scores"].map(byId);
const latest = new Latest();
let segments = [];
let setNumbers = [];

export const enter = rescore;
export const leave = () => latest.cancel();

function rescore() {
  // The example would overwrite what has been typed.
  byId("score-example").hidden = [candidateArea, ...references.areas()].some(({ value }) => value);
  scores.classList.add("stale");
  if (!scores.hidden) status.textContent = "Scoring…";
  latest.run(async (signal) => {
    await pause(KEYSTROKE_MS, signal);
    const { candidates, sets, problem, blame } = references.paired(candidateArea);
    if (problem) {
      clearFailure();
      return setStatus(problem, false, blame);
    }

    const all = candidates.length <= MOST_EXPLAINED;
    const request = {
      candidates,
      references: candidates.map((_, line) => sets.map(({ lines }) => lines[line])),
      metrics: ["bleu", "chrf", "prf", "accuracy"],
      tokenizer: byId("tokenizer").value,
      brevity: byId("brevity").value,
      lowercase: byId("lowercase").checked,
      chrf_lowercase: byId("lowercase").checked,
      explain: true,
      worst: all ? 0 : MOST_EXPLAINED,
    };
    setStatus("Scoring…", !scores.hidden);
    const system = await score(request, signal).catch((error) => {
      if (!signal.aborted) setStatus("", false); // the old scores are of other texts
      throw error;
    });
    clearFailure();
    [segments, setNumbers] = [system.segments, sets.map(({ number }) => number)];
    byId("metrics").replaceChildren(...metricCards(system.scores));
    showWarnings(byId("score-warnings"), system.warnings.map(withAdvice));
    showSegments();
    scores.classList.remove("stale");
    const which = all ? "" : ` The ${MOST_EXPLAINED} with the lowest BLEU are shown below.`;
    setStatus(`Scored ${count(candidates.length, "line")}.${which}`, true);
  }, rescore);
}

/** Of the options that a warning can suggest, the page has only the tokenizer. */
function withAdvice({ message, field, value }) {
  const advice = field === "tokenizer" ? ` Set Tokenizer to ${value}.` : "";
  return { message: message.replace(/\bsegment(?=s? )/g, "line") + advice };
}

/** With a text area to `blame`, the status stands under that. */
function setStatus(text, scored, blame) {
  const place = blame ?? byId("score-texts");
  const moves = status.previousElementSibling !== place;
  if (moves) place.after(status);
  status.textContent = text;
  scores.hidden = !scored;
  for (const area of references.areas()) area.ariaInvalid = area === blame;
  if (moves && blame) status.scrollIntoView({ block: "nearest" });
}

function showSegments() {
  const order = Number(byId("order").value);
  const explained = segments.map((segment) => explainedSegment(segment, order, setNumbers));
  byId("explained").replaceChildren(...explained);
}

["candidates", "tokenizer", "brevity", "lowercase"].map(byId).forEach(remember);
byId("scorer").addEventListener("input", ({ target }) =>
  target.id === "order" ? showSegments() : rescore(),
);
byId("score-example").addEventListener("click", () => {
  paste(candidateArea, EXAMPLE.candidates);
  paste(references.areas()[0], EXAMPLE.references);
  candidateArea.focus();
});
