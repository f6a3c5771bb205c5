// The reasoning graph as arcs beside a list of steps, which stays legible however they connect.

import { at, h, svg } from "../core/dom.js";
import { clip, count } from "../core/format.js";
import { toJob } from "../core/routes.js";
import { isMechanics, titleOf } from "../job/steps/kinds.js";
import { roleOf } from "../job/steps/roles.js";
import { confidence } from "../parts/marks.js";

const ROW = 30;
const WIDTH = 120;
const MOST_ROWS = 200;

export function graphPicture(job, steps) {
  const graph = job.result?.reasoning_graph ?? soFar(steps);
  const known = graph.nodes.filter((node) => steps[node.step_number - 1]?.type);
  const nodes = known.slice(-MOST_ROWS);
  if (!nodes.length) return h("p.muted", "There is no step to draw.");

  const rows = new Map(nodes.map((node, place) => [node.step_number, place]));
  const best = new Map(graph.best_path.map((number, place) => [number, place]));
  const arcs = graph.edges
    .filter(({ source, target }) => rows.has(source) && rows.has(target))
    .map(({ source, target, kind }) => {
      const isBest = best.get(source) + 1 === best.get(target);
      const look = kind === "repeats" ? ".repeat" : isBest ? ".strong" : "";
      return { look, d: arc(rows.get(source), rows.get(target)) };
    })
    .sort((a, b) => a.look.length - b.look.length);
  const line = (node) => {
    const step = steps[node.step_number - 1];
    return h(
      best.has(step.number) ? "a.strong" : "a",
      at({ href: toJob(job.id, step.number) }),
      h("b", roleOf(job, step.stage) ?? titleOf(step)),
      h("span.text", clip(step.content, 160)),
      confidence(node.confidence),
    );
  };
  const viewBox = `0 0 ${WIDTH} ${nodes.length * ROW}`;
  const picture = h(
    ".arcs",
    at({ "--row": ROW, "--rows": nodes.length }),
    svg(
      "svg",
      at({ viewBox, preserveAspectRatio: "none", "aria-hidden": "true" }),
      arcs.map(({ look, d }) => svg(`path${look}`, at({ d }))),
    ),
    h("div", nodes.map(line)),
  );
  const legend = h(
    "p.legend",
    h("span", "Supports"),
    best.size > 0 && h("span.strong", "Best path"),
    arcs.some(({ look }) => look === ".repeat") && h("span.repeat", "Repeats"),
    known.length > nodes.length && `The last ${MOST_ROWS} of ${count(known.length)} steps`,
  );
  return [h(".picture", at({ role: "group", "aria-label": "The reasoning graph" }), picture), legend];
}

function arc(from, to) {
  const [start, end] = [from, to].map((place) => (place + 0.5) * ROW);
  const span = Math.abs(to - from);
  const x = WIDTH - (1.3 * WIDTH * span) / (span + 5);
  return `M${WIDTH},${start} C${x},${start} ${x},${end} ${WIDTH},${end}`;
}

/** Until a job has a result, its steps' own sources give the edges, though no best path. */
function soFar(steps) {
  const kept = steps.filter((step) => step.type && !isMechanics(step));
  return {
    nodes: kept.map((step) => ({ step_number: step.number, confidence: step.data.confidence })),
    edges: kept.flatMap((step) => step.sources.map((source) => ({ source, target: step.number }))),
    best_path: [],
  };
}
