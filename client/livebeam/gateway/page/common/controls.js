// The model, languages and dials. Their choices and first values all come from the server.

import { CallError, failure } from "./api.js";
import { byId, offer, showValue } from "./dom.js";
import { load, save } from "./saved.js";
import { searchable } from "./search.js";
import {
  byName,
  described,
  directionOf,
  languageName,
  SERVE_BOTH,
  sourcesOf,
  takesSpeech,
  targetsOf,
} from "./server.js";

// A language model may never end its text.
const MOST_GENERATED_STEPS = 48;
const [model, from, to] = ["model", "from", "to"].map(byId);
const AUTO = "auto";
const searches = [searchable(from, "From"), searchable(to, "To")];
const dials = ["width", "lag", "penalty", "temperature"].map(byId);
const [width, lag, penalty, temperature] = dials;
const WIDEST = Number(width.max);
let server;
let loading;
let detected = ""; // the language that the server has found the text to be in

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
  const before = model.length && JSON.stringify(textOptions());
  loading = undefined;
  await ready().catch(() => byId("controls").classList.remove("loaded")); // the view will say why
  const changed = before && before !== JSON.stringify(textOptions()) ? model : width;
  changed.dispatchEvent(new Event("change", { bubbles: true }));
}

export function onChange(listener) {
  byId("controls").addEventListener("change", listener);
}

/** With a result, they are for its segment alone, whose language is then known. */
export function textOptions(result) {
  const { model: used, sourceLanguage } = result?.textOptions ?? {};
  const source_language = from.value === AUTO && used ? sourceLanguage : from.value;
  return { model: model.value, source_language, target_language: to.value };
}

/** Empty for a model that takes raw text. */
export const languagePair = () =>
  to.value &&
  `${from.value === AUTO ? "Any language" : languageName(from.value)} to ${languageName(to.value)}`;

/** Names the language in the option that asks for it to be detected. */
export function showDetected(language = "") {
  if (language === detected) return;
  detected = language;
  refresh({});
}

/** Makes the target the source, and the source the target. */
export function swapLanguages() {
  refresh({ from: to.value, to: knownSource() });
}

const knownSource = () => (from.value === AUTO ? detected : from.value);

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
const takingText = () => server.models.filter((each) => !takesSpeech(each));
const nameOf = ({ name, catalog }) => catalog || name;
const chosenModels = () => takingText().filter((each) => ["", nameOf(each)].includes(model.value));
const writesTarget = ({ languagePairs }) =>
  languagePairs.some(({ targetLanguages }) => targetLanguages.includes(to.value));
const chosenModel = () => chosenModels().find(writesTarget) ?? chosenModels()[0];

async function fill() {
  server = await described(Boolean(server));
  if (!server.models.length) {
    throw new CallError({ message: "this server can only score", reason: "NO_MODEL" });
  }
  const names = [...new Set(takingText().map(nameOf))];
  if (!names.length) {
    const message = `use Captions, or start it with a translator too: \`${SERVE_BOTH}\``;
    throw failure("The server has only a speech model.", message);
  }
  const chosen = load("choices", {});
  // With no name, the server picks by the languages. That suits a catalogue beside other models.
  const translators = new Set(takingText().filter((one) => one.languagePairs.length).map(nameOf));
  const hasCatalog = server.models.some(({ catalog }) => catalog);
  if (translators.size > 1) names.splice(hasCatalog ? 0 : names.length, 0, "");
  offer(model, names, (name) => name || "Any", chosen.model);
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
  const pairs = chosenModels().flatMap(({ languagePairs }) => languagePairs);
  const sources = sourcesOf(pairs);
  // A catalogue's first language is only the first in the alphabet.
  const [usual] = chosenModels().flatMap((one) => (one.catalog ? [] : one.languagePairs));
  const detect = detected ? `Detect: ${languageName(detected)}` : "Detect";
  const froms = [...(sources.length > 1 ? [AUTO] : []), ...byName(sources)];
  const first = usual?.sourceLanguages.length === 1 && usual.sourceLanguages[0];
  const source = [chosen.from, from.value, first].find((tag) => froms.includes(tag));
  offer(from, froms, (tag) => (tag === AUTO ? detect : languageName(tag)), source);

  const possible = from.value === AUTO ? pairs.flatMap((one) => one.targetLanguages) : null;
  const tos = byName(possible ? [...new Set(possible)] : targetsOf(pairs, from.value));
  const wanted = [chosen.to, to.value, usual?.targetLanguages[0], "en"];
  offer(to, tos, languageName, wanted.find((tag) => tos.includes(tag)));
  save("choices", { model: model.value, from: from.value, to: to.value });
  for (const show of searches) show();
  byId("swap").hidden = sources.length < 2;
  byId("swap").disabled = !targetsOf(pairs, to.value).includes(knownSource());

  const { architecture, backend, precision } = chosenModel();
  byId("backend").textContent = [architecture, precision, backend].filter(Boolean).join(" · ");
  byId("source").lang = knownSource();
  byId("translation").lang = byId("announcer").lang = to.value;
  byId("source").dir = byId("mirror").dir = from.value === AUTO ? "auto" : directionOf(from.value);
  byId("translation").dir = directionOf(to.value);
  showValue(width, width.value === "1" ? "1, greedy" : width.value);
  showValue(lag, lagIsOff() ? "off" : lag.value);
  showValue(temperature, temperature.valueAsNumber ? temperature.valueAsNumber.toFixed(1) : "off");
  showValue(penalty, penalty.valueAsNumber.toFixed(1));
}

for (const dial of dials) dial.addEventListener("input", () => save(dial.id, dial.value));
for (const element of [byId("controls"), penalty])
  element.addEventListener("input", () => byId("controls").matches(".loaded") && refresh({}));
