// Reads a job's server-sent events with fetch, because EventSource cannot send a key.

import { parse, request } from "./api.js";

const LONGEST_PAUSE = 15;
// The server sends a comment every 15 s, so a connection that is silent for longer is dead.
const LONGEST_SILENCE = 40;

export const pause = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));

/** Hand over the events after `after`, each once and in order, until the job has no more. */
export async function follow(id, { after, signal, onEvents, onTrouble }) {
  for (let failures = 0; !signal.aborted; ) {
    // A browser has six connections to a host, which a few hidden tabs would use up.
    while (document.hidden) await change(signal);
    const connection = new AbortController();
    change(connection.signal).then(() => connection.abort());
    let silence;
    const heard = () => {
      clearTimeout(silence);
      silence = setTimeout(() => connection.abort(), LONGEST_SILENCE * 1000);
    };
    try {
      heard();
      const response = await request(`jobs/${id}/events`, {
        headers: { "Last-Event-ID": after },
        signal: AbortSignal.any([signal, connection.signal]),
      });
      onTrouble(null);
      if (response.status === 204) return;
      const before = after;
      for await (const events of batches(response.body, heard)) {
        after = events.at(-1).id;
        failures = 0;
        onEvents(events);
      }
      if (after === before) await pause(1);
    } catch (error) {
      if (signal.aborted || connection.signal.aborted) continue;
      onTrouble(error);
      if (error.isLasting) return;
      await pause(error.retryAfter || Math.min(0.5 * 2 ** failures++, LONGEST_PAUSE));
    } finally {
      clearTimeout(silence);
      connection.abort();
    }
  }
}

function change(signal) {
  return new Promise((resolve) =>
    document.addEventListener("visibilitychange", resolve, { once: true, signal }),
  );
}

/** An event's JSON is one line and holds its ID and type, so only `data` lines are read. */
async function* batches(body, heard) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    heard();
    const lines = read.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    const data = lines.filter((line) => line.startsWith("data:"));
    if (data.length) yield data.map((line) => parse(line.slice("data:".length)));
  }
}
