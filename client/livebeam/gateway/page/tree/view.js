// The tree view: runs a traced search and a greedy one, and plays the steps.

import { decode, search } from "../common/api.js";
import * as controls from "../common/controls.js";
import { byId } from "../common/dom.js";
import { count } from "../common/format.js";
import { Latest, pause } from "../common/latest.js";
import { clearFailure } from "../common/notice.js";
import { remember } from "../common/saved.js";
import { Drawing } from "./drawing.js";
import { showAnswers, showBranch, showFinished } from "./outcomes.js";

const STEP_MS = 220;
const FATES = { FATE_KEPT: "kept", FATE_FINISHED: "finished", FATE_DROPPED: "dropped" };
const [slider, playButton, dropped] = ["step", "play", "show-dropped"].map(byId);
const [source, choices, penalty] = ["tree-source", "tree-choices", "penalty"].map(byId);
const searching = new Latest();
const playing = new Latest();
let trace, drawing, selected;
let seed; // of the samples on show
let paths = { winner: [], greedy: [] };
let growing = false;
let upToDate = false;
let active = false;

/** A search's trace, as a tree. */
class Trace {
  /** For each step, its candidates in the server's order: best first. */
  steps = [];

  add({ candidates }) {
    const parents = this.steps.at(-1) ?? [];
    const step = this.steps.length + 1;
    const nodes = candidates.map(({ parent, token, logProbability, score, fate, isEnd }) => ({
      step,
      token,
      logProbability,
      score,
      fate: FATES[fate],
      isEnd,
      parent: parents[parent],
      text: (parents[parent]?.text ?? "") + token.text,
    }));
    this.steps.push(nodes);
  }

  /** The nodes along a result's hypothesis, for as long as this search weighed it. */
  follow({ tokens }) {
    const path = [];
    for (const [index, { id }] of tokens.entries()) {
      const node = this.steps[index]?.find(
        ({ parent, token }) => parent === path.at(-1) && token.id === id,
      );
      if (!node) break;
      path.push(node);
    }
    return path;
  }

  /** Best score first. */
  finished() {
    return this.steps
      .flat()
      .filter(({ fate }) => fate === "finished")
      .sort((a, b) => b.score - a.score);
  }
}

function ancestry(node) {
  return node ? [...ancestry(node.parent), node] : [];
}

const listed = () => choices.value.split("\n").filter((line) => line.trim());

function countChoices() {
  const { length } = listed();
  byId("choice-count").textContent = length ? `· ${count(length, "line")}` : "· any output";
}

export function enter() {
  active = true;
  if (!upToDate) grow();
}

export function leave() {
  active = false;
  searching.cancel();
  stop();
}

/** Dims what is on show, which is not the answer to the form as it stands. */
function outdate() {
  upToDate = false;
  searching.cancel();
  stop();
  byId("tree").classList.add("outdated");
}

/** Without a `replay`, the whole new tree takes the old one's place at once. */
function grow(replay = true) {
  outdate();
  if (!active) return;
  searching.run(async (signal) => {
    await controls.ready();
    const request = { ...controls.treeOptions(), text: source.value, split: false };
    if (!request.text.trim()) return;
    // With fewer than the whole beam's best, the search would drop the others early.
    if (listed().length) Object.assign(request, { choices: listed(), n_best: request.beam_width });
    // The penalty is to rank the same samples anew.
    if (request.temperature > 0 && !replay) request.seed = seed;
    const fresh = new Trace();
    const beam = await followSearch(request, fresh, replay, signal);
    seed = beam.search.seed;
    if (replay) conclude(beam);
    const likeliest = { beam_width: 1, n_best: 1, temperature: "off" };
    const greedy = await search({ ...request, ...likeliest }, signal);

    const { top } = penalty.getBoundingClientRect();
    if (!replay) begin(fresh, fresh.steps.length);
    conclude(beam, greedy);
    if (!replay) scrollBy(0, penalty.getBoundingClientRect().top - top);
    upToDate = true;
  }, grow);
}

async function followSearch(request, fresh, replay, signal) {
  let update;
  try {
    for await (update of decode({ ...request, detail: "trace" }, signal)) {
      for (const step of update.trace) fresh.add(step);
      if (!replay) continue;
      growing = true;
      slider.max = fresh.steps.length;
      if (trace === fresh) continue;
      begin(fresh, 1);
      play(1);
    }
  } catch (error) {
    if (!signal.aborted) byId("tree").classList.add("outdated");
    throw error;
  } finally {
    growing = false;
  }
  return update.result;
}

function begin(fresh, step) {
  [trace, selected, paths] = [fresh, undefined, { winner: [], greedy: [] }];
  slider.max = trace.steps.length;
  slider.value = step;
  clearFailure();
  showAnswers();
  showBranch();
  showFinished([]);
  byId("step-value").textContent = "";
  newDrawing();
  byId("tree").classList.remove("outdated");
}

function conclude(beam, greedy) {
  paths.winner = trace.follow(beam.hypotheses[0]);
  paths.greedy = greedy ? trace.follow(greedy.hypotheses[0]) : [];
  showAnswers(beam, greedy, paths);
  render(!selected);
}

function newDrawing() {
  drawing = new Drawing(byId("canvas"), dropped.checked, select);
}

function play(from) {
  const still = matchMedia("(prefers-reduced-motion: reduce)").matches && growing;
  playButton.textContent = "Pause";
  slider.value = from;
  playing.run(async (signal) => {
    render();
    // The server may be slower than the replay.
    while (growing || slider.valueAsNumber < trace.steps.length) {
      await pause(STEP_MS, signal);
      slider.value = still ? slider.max : slider.valueAsNumber + 1;
      render();
    }
    stop();
  });
}

function stop() {
  playing.cancel();
  playButton.textContent = "Play";
}

function select(node) {
  stop();
  selected = node === selected ? undefined : node;
  slider.value = Math.max(slider.valueAsNumber, node.step);
  render(false);
  if (selected) drawing.reveal(selected);
}

function render(scroll = true) {
  if (!trace?.steps.length) return;
  const step = slider.valueAsNumber;
  const best = trace.steps[step - 1][0];
  drawing.show(trace, step);
  if (scroll) drawing.scrollTo(step);
  drawing.mark("winner", paths.winner);
  drawing.mark("greedy", paths.greedy);
  drawing.mark("selected", ancestry(selected));
  byId("step-value").textContent = `step ${step} of ${trace.steps.length}`;
  slider.setAttribute("aria-valuetext", `step ${step}: ${best?.text ?? ""}`);
  showBranch(selected ?? best, selected ? "Selected" : "Likeliest at this step");
  showFinished(trace.finished(), step, paths.winner.at(-1), select);
}

remember(source);
remember(choices);
countChoices();
choices.addEventListener("input", () => {
  countChoices();
  outdate();
});
source.addEventListener("input", outdate);
source.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  source.form.requestSubmit();
});
source.form.addEventListener("submit", (event) => {
  event.preventDefault();
  grow();
});
slider.addEventListener("input", () => {
  stop();
  render();
});
playButton.addEventListener("click", () => {
  if (playButton.textContent === "Pause") stop();
  else if (trace) play(slider.value === slider.max ? 1 : slider.value);
});
dropped.addEventListener("change", () => {
  newDrawing();
  render();
});
controls.onChange(() => grow());
penalty.addEventListener("change", () => grow(false));
