// The one place where the page says that something failed.

import { CallError } from "./api.js";
import { byId } from "./dom.js";

const TITLES = {
  UNAVAILABLE: "The server is down.",
  BUSY: "The server is busy.",
  DEADLINE_EXCEEDED: "The server took too long.",
  INTERNAL: "The server failed.",
  UNKNOWN: "The server failed.",
  NO_MODEL: "There is no model.",
};

export function showFailure(error, retry) {
  if (!(error instanceof CallError)) throw error;
  byId("notice").hidden = false;
  byId("notice-title").textContent = TITLES[error.reason] ?? "The server refused the request.";
  byId("notice-text").textContent = error.message.replace(/^[a-z](?=[a-z]* )/, (first) =>
    first.toUpperCase(),
  );
  byId("retry").onclick = () => {
    clearFailure();
    retry();
  };
}

export function clearFailure() {
  byId("notice").hidden = true;
}
