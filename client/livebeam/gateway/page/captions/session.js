// One live session of audio. After a break, it goes on from the server's last checkpoint.

import { CallError, noAnswer } from "../common/api.js";
import { pause } from "../common/latest.js";
import { SAMPLE_RATE } from "./pcm.js";

const PASSING = new Set([
  "UNAVAILABLE",
  "BUSY",
  "DEADLINE_EXCEEDED",
  "READER_STALLED",
  "SESSION_BEHIND",
  "SESSION_IDLE",
]);
const [FIRST_WAIT_MS, LONGEST_WAIT_MS, SEND_MS] = [250, 4000, 50];
const MOST_BUFFERED_BYTES = 1 << 18;
// After a break, speech that has piled up is sent only this far ahead of the server's work.
const MOST_AHEAD_SECONDS = 10;
const NORMAL_CLOSE = 1000;

export class Session {
  seconds = 0; // of all the audio that was written
  #start;
  #chunks = []; // the audio from the checkpoint on
  #offset = 0; // in samples, of the first chunk
  #call; // the present connection, and how far it has come
  #finished = false;

  /** `start` is a SessionStart. */
  constructor(start) {
    this.#start = { ...start };
  }

  get targets() {
    return this.#start.session.target_languages;
  }

  get hasBegun() {
    return Boolean(this.#start.checkpoint);
  }

  /** Takes an Int16Array. */
  write(samples) {
    this.#chunks.push(samples);
    this.seconds += samples.length / SAMPLE_RATE;
    this.#send();
  }

  finish() {
    this.#finished = true;
    this.#send();
  }

  /**
   * Resolves when the last text has settled. `onBreak` gets each failure that it will try to outlast,
   * and then undefined once the server answers again. After any other, it can be run again.
   */
  async run(onUpdate, onBreak, signal) {
    for (let wait = FIRST_WAIT_MS; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
      try {
        return await this.#connect(signal, (update) => {
          wait = FIRST_WAIT_MS;
          onBreak(undefined);
          onUpdate(update);
        });
      } catch (error) {
        if (!PASSING.has(error.reason)) throw error;
        onBreak(error);
      }
      await pause(wait, signal);
    }
  }

  async #connect(signal, onUpdate) {
    const socket = new WebSocket(new URL("v1/live", location.href).href.replace(/^http/, "ws"));
    const timer = setInterval(() => this.#send(), SEND_MS);
    const { promise, resolve, reject } = Promise.withResolvers();
    signal.onabort = () => reject(signal.reason);
    socket.onopen = () => {
      socket.send(JSON.stringify({ start: this.#start }));
      const from = this.#offset / SAMPLE_RATE;
      this.#call = { socket, next: 0, sent: from, covered: from, from, opened: performance.now() };
      this.#send();
    };
    socket.onmessage = ({ data }) => {
      const update = JSON.parse(data);
      if (update.error) return reject(new CallError(update.error));
      if (update.transcript) this.#call.covered = update.covered;
      if (update.checkpoint) this.#forgetBefore(update.checkpoint);
      onUpdate(update);
    };
    socket.onclose = ({ code }) => {
      if (code === NORMAL_CLOSE && this.#call?.ended) return resolve();
      reject(noAnswer());
    };
    try {
      await promise;
    } finally {
      clearInterval(timer);
      this.#call = socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
    }
  }

  #send() {
    const call = this.#call;
    if (call?.socket.readyState !== WebSocket.OPEN || call.ended) return;
    const atSpeakingPace = call.from + (performance.now() - call.opened) / 1000;
    const limit = this.#start.session.realtime
      ? Math.max(call.covered, atSpeakingPace) + MOST_AHEAD_SECONDS
      : Infinity;
    while (call.next < this.#chunks.length) {
      if (call.sent > limit || call.socket.bufferedAmount > MOST_BUFFERED_BYTES) return;
      const chunk = this.#chunks[call.next++];
      call.socket.send(chunk);
      call.sent += chunk.length / SAMPLE_RATE;
    }
    call.ended = this.#finished;
    if (call.ended) call.socket.send(JSON.stringify({ finish: true }));
  }

  #forgetBefore(checkpoint) {
    this.#start.checkpoint = checkpoint;
    const position = Math.round(checkpoint.position * SAMPLE_RATE);
    while (this.#chunks.length && this.#offset + this.#chunks[0].length <= position) {
      this.#offset += this.#chunks.shift().length;
      this.#call.next--;
    }
    if (this.#chunks.length) this.#chunks[0] = this.#chunks[0].subarray(position - this.#offset);
    this.#offset = position;
  }
}
