// A budget, and how much of it is used in its current period.

import { at, h } from "../core/dom.js";
import { NONE, count, percent, usd } from "../core/format.js";
import { figures } from "../parts/marks.js";
import { settled } from "./spend.js";

export const PERIODS = { total: "in all", daily: "today", monthly: "this month" };

/** It is the `user`'s if there is one, and otherwise the tenant's. */
export function budgetCard(usage, user) {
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
      [`Settled ${PERIODS[period]}`, settled(usage), budget > 0 && percent(settled_usd / budget)],
      ["Held", usd(held_usd), "until a cost is known"],
      ["Unpriced calls", count(usage.unpriced_calls)],
      ["Left", isCapped ? usd(Math.max(budget - used, 0)) : NONE],
      [`${user ? "User" : "Tenant"}'s budget`, isCapped ? usd(budget) : "None", isCapped && period],
    ),
    isCapped && meter,
  );
}
