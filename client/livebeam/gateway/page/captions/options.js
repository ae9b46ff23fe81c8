// The Captions view's controls: the model, the microphone, the languages, the dial and the terms.

import { failure } from "../common/api.js";
import { byId, html, offer, showValue } from "../common/dom.js";
import { newGlossary } from "../common/glossary.js";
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
const [caution, likely, inputs] = ["caution", "likely", "microphone"].map(byId);
const glossaries = new Map(); // by the target language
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
  await listMicrophones();
}

/** A browser names them only once it may use one. */
export async function listMicrophones() {
  const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
  const named = devices.filter(({ kind, label }) => kind === "audioinput" && label);
  const labels = new Map(named.map(({ deviceId, label }) => [deviceId, label]));
  offer(inputs, [...labels.keys()], (id) => labels.get(id), load("microphone", ""));
}

export const microphone = () => inputs.value;

export const targets = () => chosen.targets;

export function onChange(listener) {
  form.addEventListener("change", listener);
}

/** They hold for a whole session. */
export function lock(locked) {
  form.disabled = byId("caption-glossaries").disabled = locked;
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
  const glossary = chosen.targets.flatMap((target_language) =>
    glossaryOf(target_language)
      .entries()
      .map(([source, target]) => ({ source, target, target_language })),
  );
  return { session, steering: { likely_words: words.filter(Boolean), glossary } };
}

function glossaryOf(tag) {
  if (!glossaries.has(tag)) glossaries.set(tag, newGlossary(`Captions in ${languageName(tag)}`));
  return glossaries.get(tag);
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
  byId("caption-glossaries").replaceChildren(...kept.map((tag) => glossaryOf(tag).card));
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
inputs.addEventListener("change", () => save("microphone", inputs.value));
navigator.mediaDevices?.addEventListener("devicechange", listMicrophones);
caution.addEventListener("input", showCaution);
for (const select of [model, spoken, adder]) {
  select.addEventListener("change", () => {
    const added = [...chosen.targets, adder.value].filter(Boolean);
    chosen = { model: model.value, spoken: spoken.value, targets: added };
    refresh();
  });
}
