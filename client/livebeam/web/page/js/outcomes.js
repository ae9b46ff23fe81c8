// What stands around the tree: the two answers, and the table of finished hypotheses.

import { byId, html } from "./dom.js";
import { count, decimal } from "./format.js";

export function showAnswer(id, result, remark) {
  if (!result) return byId(id).replaceChildren();
  const { text, score, logProbability } = result.hypotheses[0];
  const facts = [
    `score ${decimal(score, 3)}`,
    `log-probability ${decimal(logProbability)}`,
    remark,
  ];
  const warnings = result.warnings.map(({ message }) => html("li", {}, message));
  byId(id).replaceChildren(
    html("p", { class: "text", dir: "auto" }, text),
    html("p", { class: "quiet" }, facts.join(" · ")),
    html("ul", { class: "warnings" }, ...warnings),
  );
}

/** How greedy's answer fared in the beam, given its path there. */
export function greedyRemark(path, winner) {
  if (path.at(-1) === winner.at(-1)) return "the same answer";
  return `leaves the winner at step ${winner.findIndex((node, index) => node !== path[index]) + 1}`;
}

/** Those that finish after `step` are dimmed. */
export function showFinished(nodes, step, winner, onSelect) {
  const bySum = [...nodes].sort((a, b) => b.logProbability - a.logProbability);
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
      ranked(decimal(node.logProbability), bySum.indexOf(node)),
      ranked(decimal(node.score, 3), rank),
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
