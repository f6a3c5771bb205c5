// A line of agents' jobs, each of which goes on from the last that completed.

import { post } from "../core/api.js";
import { clip } from "../core/format.js";

// The limits of the planner's `issues`. Clipping adds a character.
const MOST_ISSUES = 100;
const LONGEST_ISSUE = 3999;

export class Relay {
  constructor(jobs) {
    this.jobs = jobs;
  }

  get parent() {
    return this.jobs.findLast((job) => job.status === "completed");
  }

  /** What every critic has raised since the last plan, whichever agents ran in between. */
  get issues() {
    const completed = this.jobs.filter((job) => job.status === "completed");
    const since = completed.slice(completed.findLastIndex((job) => job.mode === "planner") + 1);
    const critiques = since.flatMap((job) => job.result?.critiques ?? []);
    const raised = critiques.flatMap((critique) => critique.issues ?? []).filter(Boolean);
    return [...new Set(raised)].slice(-MOST_ISSUES).map((issue) => clip(issue, LONGEST_ISSUE));
  }

  /** The API hands on the query and the findings. The terms and the issues are ours to send. */
  async start(kind, fields) {
    const { parent, issues, jobs } = this;
    const { id, model, budget_usd } = parent ?? {};
    const passed = { parent_id: id, model, budget_usd, ...fields };
    jobs.push(await post(`agents/${kind}`, kind === "planner" ? { ...passed, issues } : passed));
  }
}
