// The bridge's calls. Each takes an AbortSignal, and aborting it cancels the work on the server.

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
    const response = await fetch(`v1/${name}`, { ...post, signal });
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
  for (let chunk; !(chunk = await reader.read()).done;) {
    const whole = chunk.value.split("\n");
    whole[0] = rest + whole[0];
    rest = whole.pop();
    yield* whole;
  }
  if (rest) yield rest;
}
