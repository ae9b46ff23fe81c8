// What stands around the tree: the two answers, and the table of finished hypotheses.

import { byId, html } from "../common/dom.js";
import { count, decimal, digitsToTell } from "../common/format.js";
import { showWarnings } from "../common/notice.js";

/** Each is a result, or undefined while it is awaited. `paths` has their nodes in the tree. */
export function showAnswers(beam, greedy, paths) {
  const scores = [beam, greedy].filter(Boolean).map(({ hypotheses }) => hypotheses[0].score);
  const digits = digitsToTell(scores, 3);
  const { beamWidth, temperature } = beam?.search ?? {};
  const width = temperature ? count(beamWidth, "sample") : `width ${beamWidth}`;
  const size = beam && `${width}, ${count(beam.stepCount, "step")}`;
  if (beam) byId("search-name").textContent = temperature ? "Best sample" : "Beam search";
  showAnswer("beam-answer", beam, size, digits);
  showAnswer("greedy-answer", greedy, greedy && greedyRemark(paths), digits);
}

function showAnswer(id, result, remark, digits) {
  if (!result) return byId(id).replaceChildren();
  const { text, score, logProbability } = result.hypotheses[0];
  const facts = [
    `score ${decimal(score, digits)}`,
    `log-probability ${decimal(logProbability)}`,
    remark,
  ];
  const warnings = html("ul", { class: "warnings" });
  showWarnings(warnings, result.warnings);
  byId(id).replaceChildren(
    html("p", { class: "text", dir: "auto" }, text),
    html("p", { class: "quiet" }, facts.join(" · ")),
    warnings,
  );
}

/** How greedy's answer fared in the beam. */
function greedyRemark({ greedy, winner }) {
  if (greedy.at(-1) === winner.at(-1)) return "the same answer";
  return `leaves the winner at step ${winner.findIndex((node, at) => node !== greedy[at]) + 1}`;
}

/** Those that finish after `step` are dimmed. */
export function showFinished(nodes, step, winner, onSelect) {
  const bySum = [...nodes].sort((a, b) => b.logProbability - a.logProbability);
  const digitsOf = (name, least) =>
    digitsToTell(
      nodes.map((node) => node[name]),
      least,
    );
  const [sumDigits, scoreDigits] = [digitsOf("logProbability", 2), digitsOf("score", 3)];
  const ranked = (value, rank) =>
    html("td", {}, value, html("span", { class: rank ? "rank" : "rank first" }, `#${rank + 1}`));
  const rows = nodes.map((node, rank) => {
    const trace = {
      type: "button",
      dir: "auto",
      title: "Trace it in the tree",
      onclick: () => onSelect(node),
    };
    const row = html(
      "tr",
      {},
      html("td", {}, html("button", trace, node.text)),
      html("td", {}, node.step),
      ranked(decimal(node.logProbability, sumDigits), bySum.indexOf(node)),
      ranked(decimal(node.score, scoreDigits), rank),
    );
    row.classList.toggle("winner", node === winner);
    row.classList.toggle("later", node.step > step);
    return row;
  });
  const table = byId("finished");
  const focused = [...table.querySelectorAll("button")].indexOf(document.activeElement);
  table.replaceChildren(...rows);
  table.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}

export function showBranch(node, title) {
  if (!node) return byId("branch").replaceChildren();
  const facts = `${node.fate} · ${count(node.step, "token")} · log-probability ${decimal(node.logProbability)}`;
  byId("branch").replaceChildren(
    html("b", {}, title),
    ` ${node.text} `,
    html("span", { class: "quiet" }, facts),
  );
}
