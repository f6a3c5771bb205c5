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

const cost = (entries) => sum(entries, (entry) => entry.cost_usd ?? 0);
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

function standing({ budget_usd: budget, budget_period: period, spent_usd, in_flight_usd }) {
  const isCapped = budget != null;
  const used = spent_usd + in_flight_usd;
  const share = (amount) => (budget ? Math.min(amount / budget, 1) : 1);
  const meter = h(
    ".meter",
    at({ role: "img", "aria-label": `${percent(share(used))} of the budget is used` }),
    at({ "data-tone": share(used) >= 0.9 ? "bad" : share(used) >= 0.75 ? "warn" : "good" }),
    h("i", at({ "--share": share(spent_usd) })),
    h("i.held", at({ "--share": budget ? share(in_flight_usd) : 0 })),
  );
  return h(
    ".card.flush",
    figures(
      [`Spent ${PERIODS[period]}`, usd(spent_usd), isCapped && percent(share(spent_usd))],
      ["Reserved in flight", usd(in_flight_usd)],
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
      own.some((entry) => entry.cost_usd == null) ? `${usd(cost(own))} + unknown` : usd(cost(own)),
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
    h(".card.flush", table(".numbers", ["Model", "Calls", "Tokens", "Cost"], rows)),
  ];
}

function runningTotals({ budget_period: period, spent_usd, days: entries }, days) {
  let total = period === "total" ? Math.max(spent_usd - cost(entries), 0) : 0;
  return days.map(({ day, entries }) => {
    if (period === "monthly" && day.endsWith("-01")) total = 0;
    total += cost(entries);
    return { day, parts: [total] };
  });
}
