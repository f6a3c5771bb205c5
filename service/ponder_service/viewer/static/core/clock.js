// Repeats a read, to keep a page current.

/** Only while the tab is seen, at once when it or the network comes back, and never two at a time. */
export function every(seconds, signal, read) {
  let isReading = false;
  async function tick() {
    if (isReading || document.hidden || signal?.aborted) return;
    isReading = true;
    try {
      await read();
    } finally {
      isReading = false;
    }
  }
  const timer = setInterval(tick, seconds * 1000);
  signal?.addEventListener("abort", () => clearInterval(timer));
  addEventListener("online", tick, { signal });
  document.addEventListener("visibilitychange", tick, { signal });
}
