// The table of jobs. A job keeps its row and its link, so that focus and selections last.

import { at, h, region } from "../core/dom.js";
import { NONE, ago, clip, elapsed, moment, shortId, usd } from "../core/format.js";
import { toJob } from "../core/routes.js";
import { confidence, jobStatus, table } from "./marks.js";

const COLUMNS = ["Query", "Status", "Mode", "Confidence", "Cost", "Time", "Submitted"];

export function jobRows() {
  const view = table(".jobs", COLUMNS, []);
  const [body] = view.tBodies;
  const rows = new Map();

  function draw(jobs) {
    const wanted = new Set(jobs.map((job) => job.id));
    for (const [id, row] of rows) {
      if (wanted.has(id)) continue;
      row.view.remove();
      rows.delete(id);
    }
    let next = body.firstChild;
    for (const job of jobs) {
      if (!rows.has(job.id)) rows.set(job.id, jobRow());
      const row = rows.get(job.id);
      row.draw(job);
      if (row.view === next) next = next.nextSibling;
      else body.insertBefore(row.view, next);
    }
  }

  return {
    view,
    draw,
    focus: (id, options) => rows.get(id)?.view.querySelector("a").focus(options),
    focused: () => [...rows].find(([, row]) => row.view.contains(document.activeElement))?.[0],
  };
}

function jobRow() {
  const cells = COLUMNS.map(() => region("td"));
  const [query, status, mode, sureness, cost, time, age] = cells;
  function draw(job) {
    const { created_at: datetime, result } = job;
    const text = (cell, value) => cell.draw(value, () => value);
    query.draw([job.pruned_at], () => title(job));
    status.draw([job.status, job.waiting_for], () => jobStatus(job));
    text(mode, job.mode);
    sureness.draw([result?.confidence], () => confidence(result?.confidence) ?? h("span.none", NONE));
    text(cost, usd(job.metrics.total_cost_usd));
    text(time, elapsed(job));
    age.draw(ago(datetime), () => h("time", at({ datetime, title: moment(datetime) }), ago(datetime)));
  }
  return { view: h("tr", cells.map((cell) => cell.view)), draw };
}

function title(job) {
  const query = job.pruned_at ? h("i", "Pruned") : clip(job.query, 200);
  const labels = [job.model, job.task_id, job.parent_id && `from ${shortId(job.parent_id)}`];
  return [
    h("a", at({ href: toJob(job.id), dir: "auto" }), query),
    h("small", h("code", shortId(job.id)), labels.map((label) => label && ` · ${label}`)),
  ];
}
