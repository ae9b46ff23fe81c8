// Building elements. A string child always becomes a text node, so no text is ever markup.

export const byId = (id) => document.getElementById(id);

export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

/** A bar filled to `share`, from 0 to 1. */
export function bar(share) {
  const element = html("span", { class: "bar", "aria-hidden": true });
  element.style.setProperty("--share", share);
  return element;
}

/** Screen readers are not told of text that may be taken back. */
export function provisional(text) {
  return html("span", { class: "tail", "aria-hidden": true }, text);
}

/** The text as a list of nodes, with `wrap(piece, index)` in place of each span of it. */
export function withSpans(text, spans, wrap) {
  const characters = [...text]; // the server's offsets count code points
  const piece = (start, end) => characters.slice(start, end).join("");
  const nodes = [];
  let position = 0;
  spans.forEach(({ start, end }, index) => {
    nodes.push(piece(position, start), wrap(piece(start, end), index));
    position = end;
  });
  return [...nodes, piece(position)];
}

/** Fills a select, and keeps the user's choice if it is still on offer. */
export function offer(select, values, label, chosen = select.value) {
  const options = values.map((value) => new Option(label(value), value, false, value === chosen));
  select.replaceChildren(...options);
  select.parentElement.hidden = !options.length;
}

export function showValue(dial, text) {
  byId(`${dial.id}-value`).textContent = text;
  dial.setAttribute("aria-valuetext", text);
}
