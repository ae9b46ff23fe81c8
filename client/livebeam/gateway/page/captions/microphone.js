// Opens the microphone, or says why it cannot.

import { failure, noAnswer } from "../common/api.js";
import { SAMPLE_RATE } from "./pcm.js";

// A browser's cleaning is made for calls, and swallows the words of a distant speaker.
const CONSTRAINTS = { audio: { echoCancellation: false, noiseSuppression: false } };
const CAUSES = {
  NotAllowedError: [
    "The microphone was refused.",
    "Allow it for this page in the browser's site settings and the system's, or choose a file.",
  ],
  NotFoundError: ["There is no microphone.", "Connect one, or choose a file."],
};

/** `onSound` gets each Int16Array, and `onLost` an error. Returns a function that closes it. */
export async function openMicrophone(onSound, onLost) {
  if (!isSecureContext) {
    throw failure(
      "The microphone needs a secure page.",
      "Open this page at localhost or over https, or choose a file.",
    );
  }
  const stream = await navigator.mediaDevices.getUserMedia(CONSTRAINTS).catch((error) => {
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
