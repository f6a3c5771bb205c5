// What a route saved and what its audits found, in all and by day.

import { h } from "../core/dom.js";
import { count, plural, sum, usd } from "../core/format.js";
import { card, figures } from "../parts/marks.js";
import { columns } from "../pictures/columns.js";
import { calendar } from "./calendar.js";
import { rate } from "./frame.js";

/** A route that escalates or audits much can cost more than it saves. */
export const signedUsd = (amount) => (amount < 0 ? `−${usd(-amount)}` : usd(amount));

/** A sum with an unknown part is unknown. */
export function outcomeOf(days) {
  const total = (name) =>
    days.some((day) => day[name] == null) ? null : sum(days, (day) => day[name]);
  const names = ["jobs", "escalations", "sampled", "disagreements", "cost_usd", "saving_usd"];
  const totals = Object.fromEntries(names.map((name) => [name, total(name)]));
  return { ...totals, disagreement: totals.sampled ? totals.disagreements / totals.sampled : null };
}

export function savingsView(days, allowed) {
  const { jobs, escalations, sampled, disagreements, disagreement, cost_usd, saving_usd } =
    outcomeOf(days);
  const totals = figures(
    ["Saved", signedUsd(saving_usd), "partly estimated"],
    ["Cost", usd(cost_usd), "with audits"],
    ["Jobs", count(jobs), `${rate(escalations / jobs)} escalated`],
    ["Disagreement", rate(disagreement), `${count(disagreements)} of ${count(sampled)} sampled`],
  );
  const daily = calendar(days).map(({ day, entries }) => ({ day, ...outcomeOf(entries) }));
  const limit = { name: "Allowed", amount: allowed };
  const audits = sampled
    ? [
        columns(daily.map((day) => auditPoint(day, allowed)), { format: rate, limit }),
        h("small", "A day with few samples may pass the line by chance."),
      ]
    : h("p.muted", "No job was sampled for an audit.");
  return [
    h(".card.flush", totals),
    h(
      ".pair",
      card("Saved each day", null, columns(daily.map(savingPoint), { format: signedUsd })),
      card("Audited disagreement", null, audits),
    ),
  ];
}

function savingPoint({ day, jobs, saving_usd: amount }) {
  const saved = amount == null ? "an unknown saving" : `${signedUsd(amount)} saved`;
  return {
    day,
    parts: amount ? [{ amount, colour: amount < 0 ? "series-4" : "series-0" }] : [],
    says: jobs ? `${saved} on ${plural(jobs, "job")}` : "no jobs",
    isUnsure: amount == null,
  };
}

function auditPoint({ day, sampled, disagreements, disagreement: amount }, allowed) {
  return {
    day,
    parts: sampled ? [{ amount, colour: amount > allowed ? "series-4" : "series-2" }] : [],
    says: sampled
      ? `${count(disagreements)} of ${count(sampled)} differed, ${rate(amount)}`
      : "none sampled",
  };
}
