// Dollars by day, as stacked columns. Plain boxes keep their labels legible at any width.

import { at, h } from "../core/dom.js";
import { sum, usd } from "../core/format.js";

const COLOURS = 6;
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

const colour = (series) => `var(--series-${series % COLOURS})`;
const total = (point) => sum(point.parts, (part) => part);
const dayOf = (point) => DAY.format(new Date(point.day));

export const swatch = (series) => h("i.swatch", at({ "--colour": colour(series) }));

/** Each point has a `day` and `parts`, one for each series. */
export function columns(points, { limit, joined }) {
  const highest = Math.max(limit ?? 0, ...points.map(total)) || 1;
  const step = roundStep(highest / 4);
  const lines = Math.floor(highest / step) + 1;
  const share = (amount) => at({ "--share": amount / (lines * step) });
  const column = (point) =>
    h(
      "li",
      at({ "aria-label": `${dayOf(point)}: ${usd(total(point))}` }),
      point.parts.map((part, series) => h("i", share(part), at({ "--colour": colour(series) }))),
    );
  const plot = h(
    ".plot",
    Array.from({ length: lines + 1 }, (_, n) => h(".rule", share(n * step), h("span", usd(n * step)))),
    h(joined ? "ol.joined" : "ol", points.map(column)),
    limit != null && h(".rule.limit", share(limit), h("span", `Budget ${usd(limit)}`)),
  );
  const marked = [points[0], points[points.length >> 1], points.at(-1)];
  return h(".chart", plot, h(".days", marked.map((point) => h("span", dayOf(point)))));
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((digit) => digit * power >= least) * power;
}
