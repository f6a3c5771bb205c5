// Draws a graph without cycles from left to right. Plans and thought trees are both of this kind.

import { at, h, svg } from "../core/dom.js";
import { sum } from "../core/format.js";

const BOX = 76;
const LANE = 6;
const GAP = 10;
// Across, a column is this many units, which stretch with the page.
const COLUMN = 100;
const GUTTER = 16;

/** Each node has an `id`, its `parents` among the earlier nodes, a `view` and perhaps `strong`. */
export function layers(nodes, label) {
  const { columns, links } = arrange(nodes);
  const height = Math.max(...columns.map(heightOf));
  const width = columns.length * COLUMN - GUTTER;
  for (const column of columns) stack(column, height);

  const boxes = columns.flat().filter((slot) => slot.node);
  const box = ({ node, rank, y }) =>
    h(".slot", at({ "--x": (rank * COLUMN) / width, "--y": y - BOX / 2 }), node.view);
  const canvas = h(
    ".layers",
    at({ "--columns": columns.length, "--height": height, "--box": BOX }),
    at({ "--span": (COLUMN - GUTTER) / width }),
    svg(
      "svg",
      at({ viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" }),
      links.sort((a, b) => a.strong - b.strong).map(curve),
    ),
    boxes.map(box),
  );
  return h(".picture", at({ role: "group", "aria-label": label }), canvas);
}

/** A link that passes over a column gets a lane in it, and so never runs behind a box. */
function arrange(nodes) {
  const [columns, links, slots] = [[], [], new Map()];
  const place = (slot) => {
    (columns[slot.rank] ??= []).push(slot);
    return slot;
  };
  for (const node of nodes) {
    const parents = node.parents.map((id) => slots.get(id)).filter(Boolean);
    const rank = Math.max(-1, ...parents.map((parent) => parent.rank)) + 1;
    const slot = place({ node, rank, size: BOX, before: [] });
    slots.set(node.id, slot);
    for (const parent of parents) {
      const strong = Boolean(node.strong && parent.node.strong);
      let from = parent;
      while (from !== slot) {
        const next = from.rank + 1;
        const to = next === rank ? slot : place({ rank: next, size: LANE, before: [] });
        to.before.push(from);
        links.push({ from, to, strong });
        from = to;
      }
    }
  }
  return { columns, links };
}

const heightOf = (column) => sum(column, (slot) => slot.size + GAP) - GAP;

/** Ordering each slot by where its links come from keeps most of them from crossing. */
function stack(column, height) {
  const pull = ({ before }) => sum(before, (slot) => slot.y) / (before.length || 1);
  column.sort((a, b) => pull(a) - pull(b));
  // A short column beside a very tall one stays near the top, where it can be seen.
  let top = Math.min((height - heightOf(column)) / 2, 3 * (BOX + GAP));
  for (const slot of column) {
    slot.y = top + slot.size / 2;
    top += slot.size + GAP;
  }
}

function curve({ from, to, strong }) {
  const end = to.rank * COLUMN;
  const [start, middle] = [end - GUTTER, end - GUTTER / 2];
  const onward = to.node ? "" : ` h${COLUMN - GUTTER}`;
  const d = `M${start},${from.y} C${middle},${from.y} ${middle},${to.y} ${end},${to.y}${onward}`;
  return svg(strong ? "path.strong" : "path", at({ d }));
}
