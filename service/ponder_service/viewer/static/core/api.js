// Requests to the HTTP API. The key travels in a header, and nowhere else.

import { withQuery } from "./routes.js";
import { session } from "./session.js";

export class Problem extends Error {
  constructor(message, status = 0, retryAfter = 0) {
    super(message);
    Object.assign(this, { status, retryAfter });
  }

  get isLasting() {
    return this.status >= 400 && this.status < 500 && this.status !== 429;
  }
}

export async function request(path, { params, key = session.key, headers, ...options } = {}) {
  let response;
  try {
    response = await fetch(withQuery(`v1/${path}`, params), {
      ...options,
      headers: { Authorization: `Bearer ${key}`, ...headers },
      cache: "no-store",
    });
  } catch (error) {
    throw options.signal?.aborted ? error : new Problem("Ponder cannot be reached.");
  }
  if (response.ok) return response;
  const { status } = response;
  if (status === 401 && key === session.key) session.close("Your key is no longer valid.");
  const { detail = `The server answered ${status}.` } = await response.json().catch(() => ({}));
  throw new Problem(detail, status, Number(response.headers.get("Retry-After")));
}

export async function get(path, options) {
  return parse(await (await request(path, options)).text());
}

export function post(path, body = {}) {
  // A browser repeats a request by itself if an idle connection turns out to be closed.
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  return get(path, { method: "POST", body: JSON.stringify(body), headers });
}

export async function allSteps(id, signal) {
  const steps = [];
  let cursor;
  do {
    const page = await get(`jobs/${id}/steps`, { params: { cursor, limit: 1000 }, signal });
    steps.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor);
  return steps;
}

/** The models and the modes that this key may name. */
export async function offered(signal) {
  const { data } = await get("models", { signal });
  const isMode = (entry) => entry.kind === "mode";
  return {
    models: data.filter((entry) => !isMode(entry)).map((entry) => entry.id),
    modes: data.filter(isMode).map((entry) => entry.id.replace(/^ponder\//, "")),
  };
}

/** Whoever approves a tool must see its arguments exactly, and a double rounds a long ID. */
export function parse(text) {
  if (!JSON.rawJSON || !/(?<![\d.])\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_name, value, { source }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );
}
