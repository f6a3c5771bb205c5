// What the pages about usage, evals and routes have in common.

import { at, h } from "../core/dom.js";
import { NONE } from "../core/format.js";
import { go, to } from "../core/routes.js";
import { segments } from "../parts/controls.js";
import { heading, table } from "../parts/marks.js";

const REPORTS = { usage: "Usage", "usage/evals": "Evals", "usage/routes": "Routes" };
const SPANS = [7, 31, 90];
const USUAL_SPAN = 31;

export const link = (path, params, text) => h("a", at({ href: to(path, params), dir: "auto" }), text);

/** A share to a tenth of a point, since promises and intervals are that narrow. */
export const rate = (share) => (share == null ? NONE : `${Number((share * 100).toFixed(1))}%`);

export function report(path, { title = REPORTS[path], subtitle, tools }, ...body) {
  const tabs = Object.entries(REPORTS).map(([each, name]) =>
    h("a", at({ href: to(each), "aria-current": each === path && "page" }), name),
  );
  const nav = h("nav.tabs", at({ "aria-label": "Reports" }), tabs);
  return { title, view: h(".stack.report", nav, heading(title, subtitle, h(".buttons", tools)), body) };
}

export const spanOf = (params) => SPANS.find((days) => days === Number(params.days)) ?? USUAL_SPAN;

export function spanChoice(path, params) {
  const choices = SPANS.map((days) => [days, `${days} days`]);
  return segments("Span", choices, spanOf(params), (days) => go(to(path, { ...params, days })));
}

/** A table whose cells carry their columns' names, so that a narrow screen can stack them. */
export function sheet(columns, rows) {
  const cell = (content, place) => h("td", at({ "data-name": columns[place] }), content);
  return table(".numbers.sheet", columns, rows.map((cells) => h("tr", cells.map(cell))));
}
