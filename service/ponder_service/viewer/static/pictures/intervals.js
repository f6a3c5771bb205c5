// Accuracy against cost. Each point is a button, on a line that spans its interval.

import { at, h } from "../core/dom.js";
import { usd } from "../core/format.js";
import { evenAxis, tenfoldAxis } from "./axis.js";

// Past this ratio of costs, an even scale would heap the cheap points together.
const WIDE = 30;

/** Each point has a `cost`, an `accuracy` from `low` to `high`, a `mark` and what it `says`. */
export function intervals(points, choose) {
  const costs = points.map((point) => point.cost);
  const [least, most] = [Math.min(...costs), Math.max(...costs)];
  const isWide = least > 0 && most / least > WIDE;
  const across = isWide ? tenfoldAxis(least, most) : evenAxis(0, most * 1.05);
  const lowest = Math.min(0.8, ...points.map((point) => point.low));
  const up = evenAxis(lowest * 100, 100);
  const height = (accuracy) => up.share(accuracy * 100);
  const dot = (point) => {
    const { cost, accuracy, low, high, mark, says } = point;
    const place = { "--x": across.share(cost), "--y": height(accuracy) };
    const onclick = () => choose(point);
    return h(
      ".estimate",
      at({ ...place, "--low": height(low), "--high": height(high) }),
      h("i"),
      h("button", at({ type: "button", "aria-label": says, title: says, onclick }), mark),
    );
  };
  const rule = (tick) => h(".rule", at({ "--share": up.share(tick) }), h("span", `${tick}%`));
  const plot = h(
    ".plot",
    up.ticks.map(rule),
    across.ticks.map((tick) => h("span.tick", at({ "--x": across.share(tick) }), usd(tick))),
    points.map(dot),
  );
  const scale = isWide ? ", on a logarithmic scale" : "";
  return h(".chart.intervals", plot, h("p", `Cost of a question${scale}`));
}
