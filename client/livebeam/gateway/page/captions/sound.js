// Gets sound from the microphone, or from a file with the browser's own decoders.

import { failure, noAnswer } from "../common/api.js";
import { pause } from "../common/latest.js";
import { SAMPLE_RATE, toSample } from "./pcm.js";

// A browser's cleaning is made for calls, and swallows the words of a distant speaker.
const AS_IT_IS = { echoCancellation: false, noiseSuppression: false };
const CAUSES = {
  NotAllowedError: [
    "The microphone was refused.",
    "Allow it for this page in the browser's site settings and the system's, or choose a file.",
  ],
  NotFoundError: ["There is no microphone.", "Connect one, or choose a file."],
};
// The browser holds the file and all of its sound in memory.
const MOST_MIB = 512;
const CHUNKS_A_SLICE = 100;
const ADVICE = "`livebeam caption FILE` reads more formats, and files of any length.";

/**
 * `id` is empty for the default one. `onSound` gets each Int16Array, and `onLost` an error.
 * Returns a function that closes it.
 */
export async function openMicrophone(id, onSound, onLost) {
  if (!isSecureContext) {
    throw failure(
      "The microphone needs a secure page.",
      "Open this page at localhost or over https, or choose a file.",
    );
  }
  const audio = { ...AS_IT_IS, deviceId: id ? { exact: id } : undefined };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    const other = `Another program may be using it. The browser says: ${error.message}`;
    throw failure(...(CAUSES[error.name] ?? ["The microphone cannot be opened.", other]));
  });
  // At the device's own rate, since Firefox connects a microphone to no other.
  const context = new AudioContext();
  const close = () => {
    for (const track of stream.getTracks()) track.stop();
    context.close();
  };
  await context.audioWorklet.addModule(new URL("capture.js", import.meta.url)).catch(() => {
    close();
    throw noAnswer();
  });
  const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
  const capture = new AudioWorkletNode(context, "capture", mono);
  capture.port.onmessage = ({ data }) => onSound(data);
  // What the lower rate cannot hold would fold back into the speech. Q is in decibels here.
  const lowPass = () => new BiquadFilterNode(context, { frequency: 0.45 * SAMPLE_RATE, Q: -3 });
  context.createMediaStreamSource(stream).connect(lowPass()).connect(lowPass()).connect(capture);
  stream.getAudioTracks()[0].onended = () =>
    onLost(failure("The microphone has stopped.", "It was unplugged, or its permission has ended."));
  return () => {
    capture.port.onmessage = null;
    close();
  };
}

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

/** A channel that would cancel an earlier one, as one with crossed wires does, is left out. */
function mixed(all) {
  const channels = [];
  for (const levels of all) if (!channels.some((one) => cancel(one, levels))) channels.push(levels);
  const chunk = new Int16Array(channels[0].length);
  for (let at = 0; at < chunk.length; at++) {
    let sum = 0;
    for (const levels of channels) sum += levels[at];
    chunk[at] = toSample(sum / channels.length);
  }
  return chunk;
}

function cancel(first, second) {
  let [apart, together] = [0, 0];
  for (let at = 0; at < first.length; at++) {
    apart += first[at] ** 2 + second[at] ** 2;
    together += (first[at] + second[at]) ** 2;
  }
  return together < apart / 2;
}
