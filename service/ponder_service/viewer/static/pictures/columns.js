// Amounts by day, as stacked columns. Plain boxes keep their labels legible at any width.

import { at, h } from "../core/dom.js";
import { sum } from "../core/format.js";
import { evenAxis } from "./axis.js";

const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const MOVES = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

const total = (point) => sum(point.parts, (part) => part.amount);
const dayOf = (point) => DAY.format(new Date(point.day));

export const swatch = (colour) => h("i.swatch", at({ "--colour": `var(--${colour})` }));

/**
 * Each point has a `day`, what it `says`, and `parts`, each with an `amount` and a `colour`. The
 * parts of one point have one sign. A point that `isUnsure` has more than its parts show.
 */
export function columns(points, { format, limit, joined }) {
  const amounts = [0, limit?.amount ?? 0, ...points.map(total)];
  const { ticks, share } = evenAxis(Math.min(...amounts), Math.max(...amounts) * 1.05);
  const height = (amount) => at({ "--share": share(amount) });
  const bar = ({ amount, colour }) =>
    h("i", at({ "--share": share(Math.abs(amount)) - share(0), "--colour": `var(--${colour})` }));
  const column = (point) =>
    h(
      point.isUnsure ? "li.unsure" : "li",
      at({ "aria-label": `${dayOf(point)}: ${point.says}` }),
      at({ tabindex: point === points.at(-1) ? 0 : -1 }),
      h("span.lift", height(Math.min(total(point), 0))),
      point.parts.map(bar),
    );
  const plot = h(
    ".plot",
    ticks.map((tick) => h(".rule", height(tick), h("span", format(tick)))),
    h(joined ? "ol.joined" : "ol", at({ onkeydown }), points.map(column)),
    limit && h(".rule.limit", height(limit.amount), h("span", `${limit.name} ${format(limit.amount)}`)),
  );
  const middle = points.length > 4 ? points[points.length >> 1] : points[0];
  const marked = [...new Set([points[0], middle, points.at(-1)])];
  const days = h(".days", marked.map((point) => h("span", dayOf(point))));
  return h(".chart.daily", at({ "--days": points.length }), plot, days);
}

/** A chart is one stop for the Tab key, and the arrows move within it. */
function onkeydown(event) {
  const { key, target, currentTarget } = event;
  if (!(key in MOVES)) return;
  event.preventDefault();
  const all = [...currentTarget.children];
  const next = all[Math.min(Math.max(all.indexOf(target) + MOVES[key], 0), all.length - 1)];
  target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}
