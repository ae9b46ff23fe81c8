// Runs on the browser's audio thread. Posts the microphone's sound as a session takes it.

import { SAMPLE_RATE, toSample } from "./pcm.js";

const CHUNK_SAMPLES = SAMPLE_RATE / 10;

class Capture extends AudioWorkletProcessor {
  #chunk = new Int16Array(CHUNK_SAMPLES);
  #length = 0;
  #before = 0; // the previous input level
  #place = 0; // of the next output sample, in input samples after that one

  process([[levels = []]]) {
    for (const level of levels) {
      for (; this.#place < 1; this.#place += sampleRate / SAMPLE_RATE)
        this.#add(this.#before + (level - this.#before) * this.#place);
      this.#place -= 1;
      this.#before = level;
    }
    return true;
  }

  #add(level) {
    this.#chunk[this.#length++] = toSample(level);
    if (this.#length < CHUNK_SAMPLES) return;
    this.port.postMessage(this.#chunk);
    this.#length = 0;
  }
}

registerProcessor("capture", Capture);
