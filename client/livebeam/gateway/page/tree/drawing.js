// Draws a trace: a column for each step, and in it a box for each candidate.
// Candidates stand in the order of their parents, so no two branches cross.

import { svg } from "../common/dom.js";
import { decimal } from "../common/format.js";

const [ROW, BOX, GAP, PADDING, MARGIN, TOP] = [29, 23, 34, 8, 18, 34];
const ruler = document.createElement("canvas").getContext("2d");

export class Drawing {
  #columns = [];
  #places = new Map(); // for each node: its row, its column's right edge, and its element
  #rows = 1;

  constructor(container, showDropped, onSelect) {
    Object.assign(this, { container, showDropped, onSelect });
    this.root = svg("svg", { role: "img", "aria-label": "The beam tree", width: 0, height: 0 });
    container.replaceChildren(this.root);
    ruler.font = `600 13px ${getComputedStyle(container).fontFamily}`;
  }

  /** Shows the steps up to this one, and draws those that are new. */
  show(trace, step) {
    while (this.#columns.length < step) this.#addColumn(trace.steps[this.#columns.length]);
    this.#columns.forEach(({ element }, index) => element.classList.toggle("later", index >= step));
    this.root.setAttribute("width", this.#columns.at(-1).right + MARGIN);
    this.root.setAttribute("height", TOP + this.#rows * ROW + MARGIN / 2);
  }

  scrollTo(step) {
    this.container.scrollLeft = this.#columns[step - 1].right + MARGIN - this.container.clientWidth;
  }

  /** Scrolls the tree, and the page, to this node and as much of its branch as fits. */
  reveal(node) {
    const box = this.#places.get(node).element.querySelector("rect");
    const [own, frame] = [box, this.container].map((each) => each.getBoundingClientRect());
    if (own.left < frame.left || own.right > frame.right) this.scrollTo(node.step);
    this.container.scrollIntoView({ block: "nearest" });
    box.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** Gives these nodes, and no others, the class `name`. */
  mark(name, nodes) {
    for (const element of this.root.querySelectorAll(`.node.${name}`))
      element.classList.remove(name);
    for (const node of nodes) this.#places.get(node)?.element.classList.add(name);
  }

  #addColumn(candidates) {
    const parentRow = ({ parent }) => this.#places.get(parent)?.row ?? 0;
    const nodes = candidates
      .filter(({ fate }) => this.showDropped || fate !== "dropped")
      .sort((a, b) => parentRow(a) - parentRow(b));
    const widths = nodes.map(
      (node) => ruler.measureText(`${label(node)} ${decimal(node.logProbability)}`).width,
    );
    const width = Math.ceil(Math.max(0, ...widths)) + 2 * PADDING;
    const left = this.#columns.length ? this.#columns.at(-1).right + GAP : MARGIN;
    const heading = svg(
      "text",
      { class: "step", x: left + PADDING, y: TOP - 12 },
      this.#columns.length + 1,
    );
    const element = svg("g", { class: "column" }, heading);
    nodes.forEach((node, row) => element.append(this.#node(node, row, left, width)));
    this.#rows = Math.max(this.#rows, nodes.length);
    this.#columns.push({ element, right: left + width });
    this.root.append(element);
  }

  #node(node, row, left, width) {
    const middleOf = (row) => TOP + row * ROW + BOX / 2;
    const y = middleOf(row);
    const element = svg(
      "g",
      { class: `node ${node.fate}`, onclick: () => this.onSelect(node) },
      svg("title", {}, node.text),
      svg("rect", { x: left, y: y - BOX / 2, width, height: BOX, rx: 6 }),
      svg("text", { class: "token", x: left + PADDING, y }, label(node)),
      svg("text", { class: "sum", x: left + width - PADDING + 2, y }, decimal(node.logProbability)),
      svg("circle", { cx: left, cy: y, r: 3.5 }),
    );
    const parent = this.#places.get(node.parent);
    if (parent) {
      const [from, bend] = [middleOf(parent.row), left - GAP / 2];
      element.prepend(
        svg("path", { d: `M${parent.right} ${from}C${bend} ${from} ${bend} ${y} ${left} ${y}` }),
      );
    }
    this.#places.set(node, { row, right: left + width, element });
    return element;
  }
}

/** A token that goes on with a word starts with a hyphen, and one with no letters gets a sign. */
function label({ token, fate, parent, isEnd }) {
  if (isEnd || (fate === "finished" && !token.text)) return "end";
  const visible = token.text.replaceAll("\n", "↵").replaceAll("\t", "⇥").trim();
  const continues = /^\p{L}/u.test(token.text) && /\p{L}$/u.test(parent?.text ?? "");
  return (continues ? "‑" : "") + (visible || "␣");
}
