// The filters of the list of jobs, and the jobs that they find.

import { get } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { words } from "../core/format.js";
import { select } from "./controls.js";

const STATUSES = ["queued", "running", "waiting", "completed", "failed", "cancelled"];
const AGES = { "": "Any time", 1: "Last hour", 24: "Last day", 168: "Last week" };
const [A_PAGE, LARGEST_PAGE] = [50, 500];

export function filterFields(params, modes, models) {
  const choice = (name, all, choices) =>
    select(name, [["", all], ...choices], params[name], words(name));
  // The address may name one that is no longer offered.
  const including = (names, chosen) => [...new Set([...names, chosen].filter(Boolean))];
  const placeholder = "Search queries and IDs";
  const box = { type: "search", name: "search", "aria-label": "Search", maxlength: 500 };
  return [
    h("input", at({ ...box, placeholder, value: params.search })),
    choice("status", "Any status", STATUSES.map((status) => [status, words(status)])),
    choice("mode", "Any mode", including(modes, params.mode)),
    choice("model", "Any model", including(models, params.model)),
    select("hours", Object.entries(AGES), params.hours ?? "", "Submitted"),
  ];
}

/** At least `least` jobs after `cursor`, if there are so many. A search's page may be empty. */
export async function search({ hours, ...filters }, cursor, least, signal, isWanted) {
  const since = hours > 0 && hours in AGES && new Date(Date.now() - hours * 3_600_000).toISOString();
  const data = [];
  do {
    const limit = Math.min(Math.max(least - data.length, A_PAGE), LARGEST_PAGE);
    const params = { ...filters, created_after: since, cursor, limit };
    const page = await get("jobs", { params, signal });
    data.push(...page.data);
    cursor = page.next_cursor;
  } while (data.length < Math.max(least, 1) && cursor && isWanted());
  return { data, next_cursor: cursor };
}
