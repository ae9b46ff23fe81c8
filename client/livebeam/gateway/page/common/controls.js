// The model, languages and dials. Their choices and first values all come from the server.

import { CallError, failure } from "./api.js";
import { byId, offer, showValue } from "./dom.js";
import { load, save } from "./saved.js";
import { described, languageName, SERVE_BOTH, sourcesOf, takesSpeech, targetsOf } from "./server.js";

// A language model may never end its text.
const MOST_GENERATED_STEPS = 48;
const [model, from, to] = ["model", "from", "to"].map(byId);
const dials = ["width", "lag", "penalty", "temperature"].map(byId);
const [width, lag, penalty, temperature] = dials;
const WIDEST = Number(width.max);
let server;
let loading;

/** Resolves once the controls are filled. After a failure, the next call asks again. */
export function ready() {
  loading ??= fill().catch((error) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

/** For a server with other models. It keeps what it can of the user's choices. */
export async function refill() {
  const before = model.value && JSON.stringify(textOptions());
  loading = undefined;
  await ready().catch(() => byId("controls").classList.remove("loaded")); // the view will say why
  const changed = before && before !== JSON.stringify(textOptions()) ? model : width;
  changed.dispatchEvent(new Event("change", { bubbles: true }));
}

export function onChange(listener) {
  byId("controls").addEventListener("change", listener);
}

export function textOptions() {
  return { model: model.value, source_language: from.value, target_language: to.value };
}

/** Empty for a model that takes raw text. */
export const languagePair = () =>
  to.value && `${languageName(from.value)} to ${languageName(to.value)}`;

export function translatorOptions() {
  return { ...textOptions(), ...steadiness(), beam_width: width.valueAsNumber };
}

function steadiness() {
  if (lagIsOff()) return PLAIN_SEARCH;
  const { maxLag = 0, marginTaper = 0 } = server.presets.live;
  const options = { ...ONE_BEAM, preset: "live", max_lag: lag.valueAsNumber };
  // The preset's taper would end each contest before a longer lag could matter.
  if (options.max_lag > maxLag) options.margin_taper = (marginTaper * maxLag) / options.max_lag;
  return options;
}

export function treeOptions() {
  const search = { beam_width: width.valueAsNumber, length_penalty: penalty.valueAsNumber };
  if (temperature.valueAsNumber) search.temperature = temperature.valueAsNumber;
  const { generates, defaults } = chosenModel();
  if (generates && !to.value) search.max_tokens = Math.min(defaults.maxTokens, MOST_GENERATED_STEPS);
  return { ...textOptions(), ...PLAIN_SEARCH, ...search };
}

/** The widest beam that the page asks for. */
export const widest = () => Number(width.max);

// The operator's defaults, or a model's own, may ask for samples or for groups.
const ONE_BEAM = { temperature: "off", top_k: "off", top_p: "off", beam_groups: "off" };

/** Whatever the operator's settings, nothing is pruned. */
export const PLAIN_SEARCH = {
  ...ONE_BEAM,
  preset: "off",
  max_lag: "off",
  margin: "off",
  margin_taper: "off",
  exhaustive: false,
};

export const lagIsOff = () => lag.value === lag.max;
const chosenModel = () => server.models.find(({ name }) => name === model.value);

async function fill() {
  server = await described(Boolean(server));
  if (!server.models.length) {
    throw new CallError({ message: "this server can only score", reason: "NO_MODEL" });
  }
  const names = server.models.filter((each) => !takesSpeech(each)).map(({ name }) => name);
  if (!names.length) {
    const message = `use Captions, or start it with a translator too: \`${SERVE_BOTH}\``;
    throw failure("The server has only a speech model.", message);
  }
  const chosen = load("choices", {});
  offer(model, names, String, chosen.model);
  width.max = Math.min(WIDEST, server.limits.maxBeamWidth);
  width.value = chosenModel().defaults.beamWidth;
  penalty.value = chosenModel().defaults.lengthPenalty;
  const live = server.presets.live.maxLag ?? -1;
  lag.value = live < 0 ? lag.max : live;
  for (const dial of dials) dial.value = load(dial.id, dial.value);
  refresh(chosen);
  byId("controls").classList.add("loaded");
}

function refresh(chosen) {
  const { languagePairs, architecture, backend, precision } = chosenModel();
  offer(from, sourcesOf(languagePairs), languageName, chosen.from);
  offer(to, targetsOf(languagePairs, from.value), languageName, chosen.to);
  save("choices", { model: model.value, from: from.value, to: to.value });

  byId("backend").textContent = [architecture, precision, backend].join(" · ");
  byId("source").lang = from.value;
  byId("translation").lang = byId("announcer").lang = to.value;
  showValue(width, width.value === "1" ? "1, greedy" : width.value);
  showValue(lag, lagIsOff() ? "off" : lag.value);
  showValue(temperature, temperature.valueAsNumber ? temperature.valueAsNumber.toFixed(1) : "off");
  showValue(penalty, penalty.valueAsNumber.toFixed(1));
}

for (const dial of dials) dial.addEventListener("input", () => save(dial.id, dial.value));
for (const element of [byId("controls"), penalty])
  element.addEventListener("input", () => byId("controls").matches(".loaded") && refresh({}));
