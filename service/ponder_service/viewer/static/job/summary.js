// The head of a job's page: what was asked, and its totals.

import { at, h } from "../core/dom.js";
import { clip, count, elapsed, moment, shortId, usd } from "../core/format.js";
import { backToList } from "../core/places.js";
import { to, toJob } from "../core/routes.js";
import { attachments } from "../parts/attachments.js";
import { code, figures, fold, jobStatus, prose } from "../parts/marks.js";

const LONGEST_TITLE = 240;
const TERMS = ["id", "task_id", "agent_id", "options", "metadata", "on_budget", "deadline", "priority"];

export function titleOfJob({ pruned_at, query, attachments: files }) {
  if (pruned_at) return "A pruned job";
  return clip(query.trim() || files.map((file) => file.name).join(", "), LONGEST_TITLE);
}

export function crumbs(...rest) {
  const parts = [h("a", at(backToList()), "Jobs"), ...rest];
  return h("nav.crumbs", at({ "aria-label": "Breadcrumb" }), parts.map((part) => h("span", part)));
}

export function question(job) {
  return [
    h("h1", at({ dir: "auto" }), titleOfJob(job)),
    job.query.length > LONGEST_TITLE && fold("The whole query", () => prose(job.query)),
    attachments(job.attachments, job.id),
  ];
}

export function standing(job) {
  const { mode, model, run, parent_id, root_id, created_at } = job;
  const parent = parent_id && h("a", at({ href: toJob(parent_id) }), shortId(parent_id));
  return [
    jobStatus(job),
    h("span", "Mode ", h("b", mode)),
    h("span", "Model ", h("b", model)),
    run > 1 && h("span", "Run ", h("b", run)),
    parent && h("span", "From ", parent),
    h("span", moment(created_at)),
    h("a", at({ href: to("jobs", { root_id }) }), "Related jobs"),
  ];
}

export function totals(job) {
  const { metrics, budget_usd } = job;
  const notes = [
    budget_usd != null && `of ${usd(budget_usd)}`,
    metrics.reserved_usd > 0 && `${usd(metrics.reserved_usd)} reserved`,
    metrics.children_usd !== 0 && `${usd(metrics.children_usd)} more in children`,
  ];
  return figures(
    ["Cost", usd(metrics.total_cost_usd), notes.filter(Boolean).join(", ")],
    ["Time", elapsed(job)],
    ["Tokens", count(metrics.total_tokens)],
    ["Model calls", count(metrics.llm_calls)],
    ["Tool calls", count(metrics.tool_calls)],
  );
}

export function raw(job) {
  const terms = Object.fromEntries(TERMS.map((name) => [name, job[name]]));
  return [
    fold("The request's terms", () => code(terms)),
    job.result && fold("The result as JSON", () => code(job.result)),
  ];
}
