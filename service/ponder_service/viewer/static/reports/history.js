// Spend over time: each day's, and the total that counts against the budget.

import { h } from "../core/dom.js";
import { usd } from "../core/format.js";
import { card } from "../parts/marks.js";
import { columns, swatch } from "../pictures/columns.js";
import { PERIODS } from "./budget.js";
import { calendar } from "./calendar.js";
import { byModel, spendInWords, spendOf } from "./spend.js";

// The last of the six colours is for all the other models.
const NAMED_MODELS = 5;

/** The budget has no bearing on a report that `isPartial`, about one model or one mode. */
export function spendHistory(usage, isPartial) {
  const days = calendar(usage.days);
  const isDaily = usage.budget_period === "daily";
  const limit = !isPartial && usage.budget_usd != null && { name: "Budget", amount: usage.budget_usd };
  return h(
    ".pair",
    !isDaily && !isPartial && (limit || usage.settled_usd > 0) && runningTotal(usage, days, limit),
    eachDay(usage, days, isDaily ? limit : null),
  );
}

function eachDay(usage, days, limit) {
  const isPaid = (entry) => entry.settled_usd > 0;
  const models = byModel(usage.days.filter(isPaid)).map((group) => group.model);
  const named = models.slice(0, NAMED_MODELS);
  const colourOf = (model) => `series-${named.includes(model) ? named.indexOf(model) : NAMED_MODELS}`;
  const points = days.map(({ day, entries }) => {
    const spend = spendOf(entries);
    const parts = [...Map.groupBy(entries.filter(isPaid), (entry) => colourOf(entry.model))]
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([colour, own]) => ({ colour, amount: spendOf(own).settled_usd }));
    if (spend.held_usd > 0) parts.push({ colour: "held", amount: spend.held_usd });
    return { day, parts, says: spendInWords(spend), isUnsure: spend.unpriced_calls > 0 };
  });
  const { held_usd, unpriced_calls } = spendOf(usage.days);
  const key = h(
    "ul.key",
    named.map((model) => h("li", swatch(colourOf(model)), model ?? "Tools")),
    models.length > NAMED_MODELS && h("li", swatch(`series-${NAMED_MODELS}`), "Others"),
    held_usd > 0 && h("li", swatch("held"), "Held"),
    unpriced_calls > 0 && h("li", h("b", "? "), "Has unpriced calls"),
  );
  return card("Each day", null, columns(points, { format: usd, limit }), key);
}

/** It is worked back from today's total, because the period may have begun before these days. */
function runningTotal({ budget_period: period, settled_usd }, days, limit) {
  const start = period === "monthly" ? `${days.at(-1).day.slice(0, 7)}-01` : "";
  let total = settled_usd;
  const points = days.filter(({ day }) => day >= start).reverse().map(({ day, entries }) => {
    const amount = Math.max(Number(total.toFixed(9)), 0);
    total -= spendOf(entries).settled_usd;
    return { day, parts: [{ colour: "series-0", amount }], says: `${usd(amount)} settled so far` };
  });
  const chart = columns(points.reverse(), { format: usd, limit, joined: true });
  return card("Running total", h("small", `settled ${PERIODS[period]}`), chart);
}
