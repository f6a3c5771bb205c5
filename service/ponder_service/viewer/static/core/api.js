// Requests to the HTTP API. The key travels in a header, and nowhere else.

import { forget, keep, recall } from "./kept.js";
import { withQuery } from "./routes.js";
import { session } from "./session.js";

const PATIENCE_SECONDS = 90;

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

/** A connection that dies in silence must not hold up a form, or the reads that come after. */
export async function get(path, options = {}) {
  const late = AbortSignal.timeout((PATIENCE_SECONDS + (options.params?.wait ?? 0)) * 1000);
  const signal = AbortSignal.any([late, options.signal].filter(Boolean));
  try {
    return parse(await (await request(path, { ...options, signal })).text());
  } catch (error) {
    throw late.aborted ? new Problem("Ponder did not answer in time.") : error;
  }
}

/**
 * Until a request is known to have worked, the same one goes with the same idempotency key. So
 * trying again after a lost reply gives the job that was made, and pays for no second.
 */
export async function post(path, fields = {}) {
  const body = JSON.stringify(fields);
  const name = `request.${path}`;
  const unsure = recall(name) ?? {};
  const key = unsure[body] ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  keep(name, { ...unsure, [body]: key });
  const reply = await get(path, { method: "POST", body, headers: { "Idempotency-Key": key } });
  const { [body]: _settled, ...others } = recall(name) ?? {};
  if (Object.keys(others).length) keep(name, others);
  else forget(name);
  return reply;
}

export const put = (path, fields) => get(path, { method: "PUT", body: JSON.stringify(fields) });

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
