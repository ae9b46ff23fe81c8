// The Captions view's controls: the speech model, the languages, the dial and the likely words.

import { failure } from "../common/api.js";
import { byId, html, offer, showValue } from "../common/dom.js";
import { load, remember, save } from "../common/saved.js";
import {
  byName,
  described,
  languageName,
  SERVE_BOTH,
  takesSpeech,
  targetsOf,
} from "../common/server.js";

const [form, model, spoken, adder] = ["caption-options", "listener", "spoken", "add-target"].map(
  byId,
);
const [caution, likely] = ["caution", "likely"].map(byId);
const CAUTIONS = ["soonest", "sooner", "balanced", "surer", "surest"];
let models;
let chosen = load("captions", { model: "", spoken: "", targets: [] });

const translators = () => models.filter((each) => !takesSpeech(each));

/** Fills the controls with what the server has now, which may have been started anew. */
export async function fill() {
  ({ models } = await described(Boolean(models)));
  const names = models.filter(takesSpeech).map(({ name }) => name);
  form.hidden = !names.length;
  if (form.hidden) {
    const message = `start it with one, and with a translator if you like: \`${SERVE_BOTH}\``;
    throw failure("The server has no speech model.", message);
  }
  offer(model, names, String, chosen.model);
  model.parentElement.hidden = names.length === 1;
  refresh();
}

export const targets = () => chosen.targets;

export function onChange(listener) {
  form.addEventListener("change", listener);
}

/** They hold for a whole session. */
export function lock(locked) {
  form.disabled = locked;
}

export function sessionStart(realtime) {
  const session = {
    models: [model.value, ...translators().map(({ name }) => name)],
    source_language: spoken.value,
    target_languages: chosen.targets,
    caution: caution.valueAsNumber,
    realtime,
  };
  const words = likely.value.split(/[,，、]/).map((word) => word.trim());
  return { session, steering: { likely_words: words.filter(Boolean) } };
}

function refresh() {
  const { speechLanguages } = models.find(({ name }) => name === model.value);
  const tags = speechLanguages.length === 1 ? speechLanguages : ["", ...byName(speechLanguages)];
  offer(spoken, tags, (tag) => (tag ? languageName(tag) : "Detect it"), chosen.spoken);

  const pairs = translators().flatMap(({ languagePairs }) => languagePairs);
  const sources = spoken.value ? [spoken.value] : speechLanguages;
  const reachable = [...new Set(sources.flatMap((source) => targetsOf(pairs, source)))];
  const kept = chosen.targets.filter((tag) => reachable.includes(tag));
  chosen = { model: model.value, spoken: spoken.value, targets: kept };
  save("captions", chosen);

  const others = byName(reachable.filter((tag) => !kept.includes(tag)));
  const prompt = reachable.length ? "Add a language" : "No translator is loaded for it";
  offer(adder, ["", ...others], (tag) => (tag ? languageName(tag) : prompt), "");
  adder.disabled = !others.length;
  byId("targets").replaceChildren(...kept.map(chip));
  showCaution();
}

function chip(tag) {
  const onclick = () => {
    chosen.targets = chosen.targets.filter((other) => other !== tag);
    adder.dispatchEvent(new Event("change", { bubbles: true }));
    adder.focus();
  };
  const name = languageName(tag);
  return html("button", { type: "button", "aria-label": `Remove ${name}`, onclick }, `${name} ×`);
}

function showCaution() {
  showValue(caution, CAUTIONS[Math.round(caution.valueAsNumber * (CAUTIONS.length - 1))]);
}

[caution, likely].forEach(remember);
caution.addEventListener("input", showCaution);
for (const select of [model, spoken, adder]) {
  select.addEventListener("change", () => {
    const added = [...chosen.targets, adder.value].filter(Boolean);
    chosen = { model: model.value, spoken: spoken.value, targets: added };
    refresh();
  });
}
