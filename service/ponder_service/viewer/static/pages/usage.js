// The tenant's spend, against its budget and by day and model.

import { get } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { NONE, count, percent, sum, usd } from "../core/format.js";
import { go, to } from "../core/routes.js";
import { segments } from "../parts/controls.js";
import { card, figures, heading, row, table } from "../parts/marks.js";
import { empty } from "../parts/states.js";
import { columns, swatch } from "../pictures/columns.js";

const SPANS = [7, 31, 90];
const PERIODS = { total: "in all", daily: "today", monthly: "this month" };
const DAY_MS = 86_400_000;
const MONTH = 31;
const COLUMNS = ["Model", "Calls", "Tokens", "Settled", "Held", "Unpriced calls"];

const cost = (entries) => sum(entries, (entry) => entry.settled_usd);
const nameOf = (entry) => entry.model ?? "Tools";

export async function usagePage({ params, signal }) {
  const span = SPANS.find((days) => days === Number(params.days)) ?? MONTH;
  // A month more is read, because the first day's running total starts before it.
  const usage = await get("usage", { params: { days: span + MONTH }, signal });
  const byDay = Map.groupBy(usage.days, (entry) => entry.day);
  const days = Array.from({ length: span + MONTH }, (_, back) => {
    const day = new Date(Date.now() - back * DAY_MS).toISOString().slice(0, 10);
    return { day, entries: byDay.get(day) ?? [] };
  }).reverse();
  const choices = SPANS.map((each) => [each, `${each} days`]);
  const view = h(
    ".stack",
    heading(
      "Usage",
      `${usage.tenant}, by UTC day`,
      segments("Span", choices, span, (chosen) => go(to("usage", { days: chosen }))),
    ),
    standing(usage),
    breakdown(usage, days, span),
  );
  return { title: "Usage", view };
}

function standing(usage) {
  const { budget_usd: budget, budget_period: period, settled_usd, held_usd } = usage;
  const isCapped = budget != null;
  const used = settled_usd + held_usd;
  const share = (amount) => (budget ? Math.min(amount / budget, 1) : 1);
  const meter = h(
    ".meter",
    at({ role: "img", "aria-label": `${percent(share(used))} of the budget is used` }),
    at({ "data-tone": share(used) >= 0.9 ? "bad" : share(used) >= 0.75 ? "warn" : "good" }),
    h("i", at({ "--share": share(settled_usd) })),
    h("i.held", at({ "--share": budget ? share(held_usd) : 0 })),
  );
  return h(
    ".card.flush",
    figures(
      [`Settled ${PERIODS[period]}`, usd(settled_usd), isCapped && percent(share(settled_usd))],
      ["Held", usd(held_usd), "by calls with no known cost yet"],
      ["Unpriced calls", count(usage.unpriced_calls)],
      ["Left", isCapped ? usd(Math.max(budget - used, 0)) : NONE],
      ["Budget", isCapped ? usd(budget) : "None", isCapped && period],
    ),
    isCapped && meter,
  );
}

function breakdown(usage, days, span) {
  const entries = days.slice(-span).flatMap((each) => each.entries);
  if (!entries.length) {
    return h(".card", empty("Nothing spent", `No call was made in the last ${span} days.`));
  }
  const models = [...Map.groupBy(entries, nameOf)].sort(([, a], [, b]) => cost(b) - cost(a));
  const daily = days.slice(-span).map(({ day, entries }) => ({
    day,
    parts: models.map(([name]) => cost(entries.filter((entry) => nameOf(entry) === name))),
  }));
  const rows = models.map(([name, own], series) =>
    row(
      [swatch(series), name],
      count(sum(own, (entry) => entry.calls)),
      count(sum(own, (entry) => entry.tokens)),
      usd(cost(own)),
      usd(sum(own, (entry) => entry.held_usd)),
      count(sum(own, (entry) => entry.unpriced_calls)),
    ),
  );
  const isDaily = usage.budget_period === "daily";
  const total = runningTotals(usage, days).slice(-span);
  const limit = usage.budget_usd;
  return [
    h(
      ".pair",
      !isDaily && card("Running total", null, columns(total, { limit, joined: true })),
      card("Each day", null, columns(daily, { limit: isDaily ? limit : null })),
    ),
    h(".card.flush", table(".numbers", COLUMNS, rows)),
  ];
}

function runningTotals({ budget_period: period, settled_usd, days: entries }, days) {
  let total = period === "total" ? Math.max(settled_usd - cost(entries), 0) : 0;
  return days.map(({ day, entries }) => {
    if (period === "monthly" && day.endsWith("-01")) total = 0;
    total += cost(entries);
    return { day, parts: [total] };
  });
}
