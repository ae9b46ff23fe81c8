// Work of which only the newest matters.

import { showFailure } from "./notice.js";

export class Latest {
  #controller = new AbortController();

  cancel() {
    this.#controller.abort();
  }

  /** Cancels the earlier work, and runs `work(signal)`. A failure is shown, and offers `retry`. */
  async run(work, retry) {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) showFailure(error, retry);
    }
  }
}

export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal?.throwIfAborted();
}
