// The tenant's spend: against its budget, by day, and by model, user or mode.

import { get, request } from "../core/api.js";
import { at, h, saveFile } from "../core/dom.js";
import { to } from "../core/routes.js";
import { button } from "../parts/controls.js";
import { empty, toast } from "../parts/states.js";
import { DIMENSIONS, breakdown, dimensionOf } from "../reports/breakdown.js";
import { budgetCard } from "../reports/budget.js";
import { today } from "../reports/calendar.js";
import { report, spanChoice, spanOf } from "../reports/frame.js";
import { spendHistory } from "../reports/history.js";

export async function usagePage({ params, signal }) {
  const { user, model, mode } = params;
  const asked = { days: spanOf(params), user, model, mode };
  // The days are by model already, and any grouping makes the server read the ledger again.
  const group_by = dimensionOf(params) !== "model" && params.by;
  const usage = await get("usage", { params: { ...asked, group_by }, signal });
  const filters = DIMENSIONS.filter((name) => params[name]);
  const tools = [spanChoice("usage", params), button("Download CSV", () => download(asked))];
  const none = `No ${filters.length ? "such " : ""}call was made in the last ${asked.days} days.`;
  return report(
    "usage",
    { subtitle: `${usage.tenant}, by UTC day`, tools },
    h(".buttons", filters.map((name) => filter(name, params))),
    budgetCard(usage, user),
    usage.days.length
      ? [spendHistory(usage, Boolean(model || mode)), breakdown(usage, asked, params, signal)]
      : h(".card", empty("Nothing spent", none)),
  );
}

function filter(name, params) {
  const href = to("usage", { ...params, [name]: null });
  const label = `Remove the filter on the ${name} ${params[name]}`;
  const text = [`Only the ${name} `, h("b", params[name]), " ×"];
  return h("a.button.chip", at({ href, "aria-label": label }), text);
}

async function download(asked) {
  try {
    const response = await request("usage", { params: { ...asked, format: "csv" } });
    saveFile(await response.blob(), `usage-${asked.days}-days-to-${today()}.csv`);
  } catch (error) {
    toast(error.message);
  }
}
