// The jobs that a job has started.

import { get } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { clip, count, shortId, usd } from "../core/format.js";
import { to, toJob } from "../core/routes.js";
import { card, jobStatus } from "../parts/marks.js";
import { readPanel } from "./reads.js";

const MOST_SHOWN = 50;

export function childrenPanel(watch) {
  // A fork has this job as its parent too, so the chain tells which are children.
  const started = () => watch.ofKind("child").map((step) => step.data.id);
  async function read() {
    const params = { parent_id: watch.job.id, limit: MOST_SHOWN };
    const { data } = await get("jobs", { params, signal: watch.signal });
    const ids = new Set(started());
    return data.filter((job) => ids.has(job.id)).reverse().map(line);
  }
  function show(lines) {
    const all = h("a", at({ href: to("jobs", { parent_id: watch.job.id }) }), "Open as a list");
    const tools = [h("small", count(started().length)), h("span.spacer"), all];
    return card("Children", tools, h("ul.entries", lines.map(lineView)));
  }
  const inputs = ({ reads }) => started().length > 0 && [started().length, reads];
  return readPanel(watch, { inputs, read, show });
}

function line({ id, query, mode, status, waiting_for, metrics }) {
  return { id, query: clip(query, 200), mode, status, waiting_for, cost: metrics.total_cost_usd };
}

function lineView(child) {
  const link = h("a", at({ href: toJob(child.id), dir: "auto" }), child.query || shortId(child.id));
  return h("li", h(".buttons", link, jobStatus(child), h("small", `${child.mode} · ${usd(child.cost)}`)));
}
