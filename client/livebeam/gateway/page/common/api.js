// The bridge's calls. Each takes an AbortSignal, and aborting it cancels the work on the server.

import { byId } from "./dom.js";

const [SILENCE_MS, HEALTH_MS] = [4000, 10_000];
let overdue = 0; // the calls that have waited that long for their next message

export class CallError extends Error {
  /** `field` is the request's field to blame. A `title` is for a failure of the page's own. */
  constructor({ message, reason, field, title }) {
    super(message);
    Object.assign(this, { reason, field, title });
  }
}

/** A failure that the page has found itself. */
export const failure = (title, message) => new CallError({ title, message });

export function noAnswer() {
  const message = "there is no answer from `livebeam web`; check that it is still running";
  return new CallError({ message, reason: "UNAVAILABLE" });
}

export const describe = () => only(call("describe"));
export const score = (request, signal) => only(call("score", request, signal));
export const subtitles = (request) => only(call("subtitles", request));
export const decode = (request, signal) => call("decode", request, signal);

export const isSilent = () => overdue > 0;

export const isServing = () =>
  fetch("v1/health", { signal: AbortSignal.timeout(HEALTH_MS) }).then(
    ({ ok }) => ok,
    () => false,
  );

/** The result of an unsplit text, for callers that do not watch its search. */
export async function search(request, signal) {
  return (await only(decode({ ...request, split: false, detail: "settled" }, signal))).result;
}

async function only(messages) {
  let last;
  for await (last of messages);
  return last;
}

async function* call(name, request, signal) {
  const post = request && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
  };
  try {
    const response = await patiently(fetch(`v1/${name}`, { ...post, signal }));
    for await (const line of lines(response.body)) {
      signal?.throwIfAborted(); // lines that have already arrived are stale too
      const message = JSON.parse(line);
      if (message.error) throw new CallError(message.error);
      yield message;
    }
    signal?.throwIfAborted();
    if (!response.ok) throw new Error(`status ${response.status}`);
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof CallError) throw error;
    throw noAnswer();
  }
}

async function* lines(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  try {
    for (let chunk; !(chunk = await patiently(reader.read())).done;) {
      const whole = chunk.value.split("\n");
      whole[0] = rest + whole[0];
      rest = whole.pop();
      yield* whole;
    }
  } finally {
    reader.cancel().catch(() => undefined); // so a caller that stops reading also stops the search
  }
  if (rest) yield rest;
}

/** Says so on the page while the answer is overdue. */
async function patiently(answer) {
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    countOverdue(1);
  }, SILENCE_MS);
  try {
    return await answer;
  } finally {
    clearTimeout(timer);
    if (isLate) countOverdue(-1);
  }
}

function countOverdue(change) {
  overdue += change;
  byId("waiting").textContent = overdue ? "The server has not answered yet. Still waiting…" : "";
}
