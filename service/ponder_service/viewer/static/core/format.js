// Numbers, times and names as people read them. What is unknown is never shown as zero.

export const NONE = "–";

const digits = (options) => new Intl.NumberFormat("en-US", options);
const WHOLE = digits({});
const CENTS = digits({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const SMALL = digits({ maximumSignificantDigits: 3 });
const EXACT = digits({ minimumFractionDigits: 2, maximumFractionDigits: 6 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (number) => WHOLE.format(number);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => (typeof share === "number" ? `${Math.round(share * 100)}%` : NONE);
export const moment = (time) => MOMENT.format(new Date(time));
export const shortId = (id) => id.slice(0, 8);
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

export function usd(amount) {
  if (amount == null) return "unknown";
  const isSmall = amount > 0 && amount < 0.1;
  return `$${isSmall ? SMALL.format(amount).padEnd(4, "0") : CENTS.format(amount)}`;
}

/** Rounded up, so that a budget of this much is enough. */
export const exactUsd = (amount) => `$${EXACT.format(Math.max(Math.ceil(amount * 1e6 - 1e-6), 0) / 1e6)}`;

export function duration(milliseconds) {
  const seconds = Math.max(milliseconds, 0) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

export function elapsed(job) {
  const end = job.finished_at ? Date.parse(job.finished_at) : Date.now();
  return duration(end - Date.parse(job.created_at));
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : moment(time);
}

/** `key_insights` reads as "Key insights". */
export function words(name) {
  const spaced = String(name).replaceAll("_", " ");
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

export const clip = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);
export const json = (value) => JSON.stringify(value, null, 2);
