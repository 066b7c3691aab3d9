// Work that repeats while somebody can see the page. A hidden tab asks the server for nothing.

const INTERVAL_MS = 2000;

/** It ends early if `signal` aborts. @param {number} milliseconds @param {AbortSignal} signal @returns {Promise<void>} */
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", wake);
  });
}

/**
 * Does `work` now, and again a while after each time it ends. Returns a function that begins it afresh.
 * @param {AbortSignal} lifetime
 * @param {(signal: AbortSignal) => Promise<void>} work
 * @param {(error: unknown) => void} report Gets null after work that went well.
 */
export function poll(lifetime, work, report) {
  let current = new AbortController();

  async function restart() {
    current.abort();
    const { signal } = (current = new AbortController());
    while (!document.hidden && !lifetime.aborted && !signal.aborted) {
      const error = await work(signal).then(
        () => null,
        (error) => error,
      );
      if (!signal.aborted) report(error);
      await sleep(INTERVAL_MS, signal);
    }
  }

  document.addEventListener("visibilitychange", restart, { signal: lifetime });
  lifetime.addEventListener("abort", () => current.abort());
  queueMicrotask(restart);
  return () => void restart();
}
