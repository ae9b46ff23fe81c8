// Sound as a session takes it: 16 kHz mono, in 16 bits.

export const SAMPLE_RATE = 16000;

/** `level` is from -1 to 1, and is clipped beyond that. */
export const toSample = (level) => Math.round(Math.max(-1, Math.min(1, level)) * 0x7fff);
