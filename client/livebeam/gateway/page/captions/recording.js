// Reads the sound of a file, with the browser's own decoders.

import { failure } from "../common/api.js";
import { pause } from "../common/latest.js";
import { SAMPLE_RATE, toSample } from "./pcm.js";

// The browser holds the file and all of its sound in memory.
const MOST_MIB = 512;
const CHUNKS_A_SLICE = 100;
const ADVICE = "`livebeam caption FILE` reads more formats, and files of any length.";

/** Returns an Int16Array for each second. */
export async function readSound(file, signal) {
  const fileFailure = (title, fault) => failure(title, `"${file.name}" ${fault}`);
  if (!file.size) throw fileFailure("The file has no sound.", "is empty.");
  if (file.size > MOST_MIB * 2 ** 20)
    throw fileFailure("The file is too large.", `has more than ${MOST_MIB} MiB. ${ADVICE}`);
  let sound;
  try {
    const context = new OfflineAudioContext(1, 1, SAMPLE_RATE);
    sound = await context.decodeAudioData(await file.arrayBuffer());
  } catch {
    throw fileFailure("The file has no sound.", `holds none that this browser can read. ${ADVICE}`);
  }

  const channels = Array.from({ length: sound.numberOfChannels }, (_, at) =>
    sound.getChannelData(at),
  );
  const chunks = [];
  for (let start = 0; start < sound.length; start += SAMPLE_RATE) {
    if (chunks.length % CHUNKS_A_SLICE === 0) await pause(0, signal);
    chunks.push(mixed(channels.map((levels) => levels.subarray(start, start + SAMPLE_RATE))));
  }
  if (!chunks.some((chunk) => chunk.some(Boolean)))
    throw fileFailure("The file has no sound.", "is silent from start to end.");
  return chunks;
}

function mixed(channels) {
  const chunk = new Int16Array(channels[0].length);
  for (let at = 0; at < chunk.length; at++) {
    let sum = 0;
    for (const levels of channels) sum += levels[at];
    chunk[at] = toSample(sum / channels.length);
  }
  return chunk;
}
