// The three figures of spend, which are never added to one another.

import { plural, sum, usd } from "../core/format.js";

const FIGURES = ["calls", "tokens", "settled_usd", "held_usd", "unpriced_calls"];

export function spendOf(entries) {
  return Object.fromEntries(FIGURES.map((name) => [name, sum(entries, (entry) => entry[name])]));
}

/** Calls with no price were not free. */
export const settled = ({ settled_usd, unpriced_calls }) =>
  usd(unpriced_calls && !settled_usd ? null : settled_usd);

export function spendInWords({ calls, settled_usd, held_usd, unpriced_calls }) {
  const said = [
    (settled_usd > 0 || !unpriced_calls) && `${usd(settled_usd)} settled`,
    held_usd > 0 && `${usd(held_usd)} held`,
    unpriced_calls > 0 && plural(unpriced_calls, "unpriced call"),
  ];
  return calls ? said.filter(Boolean).join(", ") : "no calls";
}

export const dearestFirst = (a, b) =>
  b.settled_usd - a.settled_usd || b.held_usd - a.held_usd || b.calls - a.calls;

/** A tool's call has no model. */
export function byModel(entries) {
  const groups = [...Map.groupBy(entries, (entry) => entry.model)];
  return groups.map(([model, own]) => ({ model, ...spendOf(own) })).sort(dearestFirst);
}
