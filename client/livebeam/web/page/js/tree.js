// The tree view: runs a traced search and a greedy one, and plays the steps.

import { decode, search } from "./api.js";
import * as controls from "./controls.js";
import { byId } from "./dom.js";
import { Drawing } from "./drawing.js";
import { count } from "./format.js";
import { Latest, pause } from "./latest.js";
import { clearFailure } from "./notice.js";
import { greedyRemark, showAnswer, showBranch, showFinished } from "./outcomes.js";
import { ancestry, Trace } from "./trace.js";

const STEP_MS = 220;
const [slider, playButton, dropped] = ["step", "play", "show-dropped"].map(byId);
const searching = new Latest();
const playing = new Latest();
let trace, drawing, selected;
let paths = { winner: [], greedy: [] };
let growing = false;
let upToDate = false;
let active = false;

export function enter() {
  active = true;
  if (!upToDate) grow();
}

export function leave() {
  active = false;
  searching.cancel();
  stop();
}

function grow() {
  upToDate = false;
  if (!active) return;
  searching.run(async (signal) => {
    await controls.ready();
    const request = { ...controls.treeOptions(), text: byId("tree-source").value, split: false };
    if (!request.text.trim()) return;
    const beam = await followSearch(request, signal);
    paths.winner = trace.follow(beam.hypotheses[0]);
    showAnswer(
      "beam-answer",
      beam,
      `width ${request.beam_width}, ${count(beam.stepCount, "step")}`,
    );
    render();

    const greedy = await search({ ...request, beam_width: 1, n_best: 1 }, signal);
    paths.greedy = trace.follow(greedy.hypotheses[0]);
    showAnswer("greedy-answer", greedy, greedyRemark(paths.greedy, paths.winner));
    render();
    upToDate = true;
  }, grow);
}

async function followSearch(request, signal) {
  const fresh = new Trace();
  let update;
  try {
    for await (update of decode({ ...request, detail: "trace" }, signal)) {
      growing = true;
      for (const step of update.trace) fresh.add(step);
      slider.max = fresh.steps.length;
      if (trace !== fresh) begin(fresh);
    }
  } finally {
    growing = false;
  }
  return update.result;
}

function begin(fresh) {
  [trace, selected, paths] = [fresh, undefined, { winner: [], greedy: [] }];
  clearFailure();
  showAnswer("beam-answer");
  showAnswer("greedy-answer");
  newDrawing();
  play(1);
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
  const hidden = node.step > slider.valueAsNumber;
  if (hidden) slider.value = node.step;
  render(hidden);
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

byId("tree-form").addEventListener("submit", (event) => {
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
controls.onChange(grow);
