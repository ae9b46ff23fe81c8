// The model, languages and dials. Their choices and first values all come from the server.

import { CallError, describe } from "./api.js";
import { byId } from "./dom.js";

const [model, from, to, width, lag, penalty] = [
  "model",
  "from",
  "to",
  "width",
  "lag",
  "penalty",
].map(byId);
const languageNames = new Intl.DisplayNames("en", { type: "language" });
let server;
let loading;

/** Resolves once the controls are filled. After a failure, the next call asks again. */
export function ready() {
  loading ??= load().catch((error) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

export function onChange(listener) {
  byId("controls").addEventListener("change", listener);
}

export function textOptions() {
  return { model: model.value, source_language: from.value, target_language: to.value };
}

export function translatorOptions() {
  return { ...textOptions(), ...steadiness(), beam_width: width.valueAsNumber };
}

function steadiness() {
  if (lagIsOff()) return PLAIN_SEARCH;
  const { maxLag = 0, marginTaper = 0 } = server.presets.live;
  const options = { preset: "live", max_lag: lag.valueAsNumber };
  // The preset's taper would end each contest before a longer lag could matter.
  if (options.max_lag > maxLag) options.margin_taper = (marginTaper * maxLag) / options.max_lag;
  return options;
}

export function treeOptions() {
  const search = { beam_width: width.valueAsNumber, length_penalty: penalty.valueAsNumber };
  return { ...textOptions(), ...PLAIN_SEARCH, ...search };
}

/** The widest beam that the page asks for. */
export const widest = () => Number(width.max);

/** Whatever the operator's settings, nothing is pruned. */
export const PLAIN_SEARCH = {
  preset: "off",
  max_lag: "off",
  margin: "off",
  margin_taper: "off",
  exhaustive: false,
};

const lagIsOff = () => lag.value === lag.max;
const chosenModel = () => server.models.find(({ name }) => name === model.value);

async function load() {
  server = await describe();
  if (!server.models.length) {
    throw new CallError({ message: "this server can only score", reason: "NO_MODEL" });
  }
  offer(
    model,
    server.models.map(({ name }) => name),
    (name) => name,
  );
  width.max = Math.min(width.max, server.limits.maxBeamWidth);
  width.value = chosenModel().defaults.beamWidth;
  penalty.value = chosenModel().defaults.lengthPenalty;
  const live = server.presets.live.maxLag ?? -1;
  lag.value = live < 0 ? lag.max : live;
  refresh();
  byId("controls").addEventListener("input", refresh);
  byId("controls").classList.add("loaded");
}

function refresh() {
  const { languagePairs, architecture, backend, precision } = chosenModel();
  offer(
    from,
    languagePairs.flatMap((pairs) => pairs.sourceLanguages),
    languageName,
  );
  const reachable = languagePairs.filter((pairs) => pairs.sourceLanguages.includes(from.value));
  const targets = reachable.flatMap((pairs) => pairs.targetLanguages);
  offer(
    to,
    targets.filter((tag) => tag !== from.value),
    languageName,
  );

  byId("backend").textContent = [architecture, precision, backend].join(" · ");
  byId("source").lang = from.value;
  byId("translation").lang = byId("announcer").lang = to.value;
  showValue(width, width.value === "1" ? "1, greedy" : width.value);
  showValue(lag, lagIsOff() ? "off" : lag.value);
  showValue(penalty, penalty.valueAsNumber.toFixed(1));
}

function showValue(dial, text) {
  byId(`${dial.id}-value`).textContent = text;
  dial.setAttribute("aria-valuetext", text);
}

/** Keeps the user's choice if it is still on offer. */
function offer(select, values, label) {
  const chosen = select.value;
  const options = [...new Set(values)].map(
    (value) => new Option(label(value), value, false, value === chosen),
  );
  select.replaceChildren(...options);
  select.parentElement.hidden = !options.length;
}

function languageName(tag) {
  try {
    return languageNames.of(tag);
  } catch {
    return tag; // a model may have tags of its own
  }
}
