// A job beside its parent: their totals, their answers, and each stage.

import { allSteps, get } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { count, elapsed, percent, plural, shortId, usd } from "../core/format.js";
import { to, toJob } from "../core/routes.js";
import { difference } from "../job/difference.js";
import { isMechanics } from "../job/kinds.js";
import { stepView } from "../job/step.js";
import { crumbs, question } from "../job/summary.js";
import { card, fold, jobStatus, pill, row, table } from "../parts/marks.js";
import { banner, empty } from "../parts/states.js";

const SIDES = ["Parent", "Fork"];
const OPEN_AT_FIRST = 6;
const FACTS = {
  Mode: (job) => job.mode,
  Model: (job) => job.model,
  Confidence: (job) => percent(job.result?.confidence),
  Cost: (job) => usd(job.metrics.total_cost_usd),
  Time: elapsed,
  Tokens: (job) => count(job.metrics.total_tokens),
  "Model calls": (job) => count(job.metrics.llm_calls),
  "Tool calls": (job) => count(job.metrics.tool_calls),
};

export async function comparePage({ id, signal }) {
  const fork = await get(`jobs/${id}`, { signal });
  const link = (job, text) => h("a", at({ href: toJob(job.id) }), text, h("code", shortId(job.id)));
  if (!fork.parent_id) {
    return { title: "Compare", view: empty("Nothing to compare", "This job has no parent.") };
  }
  const jobs = [await get(`jobs/${fork.parent_id}`, { signal }), fork];
  const chains = await Promise.all(jobs.map((job) => allSteps(job.id, signal)));
  const names = jobs.map((job, side) => link(job, `${SIDES[side]} `));
  const again = h("p", h("a", at({ href: to(`jobs/${id}/compare`) }), "Compare them again"));
  const view = h(
    ".stack",
    crumbs(link(fork), "Compare"),
    h(".question", question(fork)),
    jobs.some((job) => !job.finished_at) && banner("plain", "One of them has not ended", again),
    h(".card.flush", table(".compared", ["Job", ...names], facts(jobs))),
    answers(jobs),
    card("Stage by stage", null, h(".stages", stages(jobs, chains))),
  );
  return { title: "Compare", view };
}

function facts(jobs) {
  const names = new Set(jobs.flatMap((job) => Object.keys(job.options)));
  const options = [...names]
    .map((name) => [h("code", name), jobs.map((job) => JSON.stringify(job.options[name]))])
    .filter(([, [before, after]]) => before !== after);
  const rest = Object.entries(FACTS).map(([name, read]) => [name, jobs.map(read)]);
  const line = ([name, [before, after]]) => row(name, before, before === after ? after : h("b", after));
  return [row("Status", ...jobs.map(jobStatus)), [...options, ...rest].map(line)];
}

function answers(jobs) {
  const given = jobs.map((job) => job.result?.answer);
  const texts = given.includes(undefined) ? given : difference(...given);
  const shown = (text) =>
    text ? h("p.prose.answer", at({ dir: "auto" }), text) : h("p.muted", "There is none.");
  return h(".pair", texts.map((text, side) => card(`${SIDES[side]}'s answer`, null, shown(text))));
}

function stages(jobs, chains) {
  const said = chains.map((steps) => {
    const telling = steps.filter((step) => step.type && !isMechanics(step));
    return Map.groupBy(telling, (step) => step.stage);
  });
  const reached = jobs.map((job) => new Map(job.stages.map((stage) => [stage.key, stage])));
  const keys = [...new Set([...reached[1].keys(), ...reached[0].keys()])];
  let opened = 0;
  const line = (key) => {
    const sides = said.map((byStage) => byStage.get(key) ?? []);
    const verdict = judge(reached.map((byKey) => byKey.get(key)), sides);
    const differs = !["Reused", "Same", "Nothing to see"].includes(verdict);
    const column = (steps, side) =>
      h(
        "div",
        h("h4", SIDES[side]),
        steps.length ? steps.map((step) => stepView(step, jobs[side].id)) : h("p.muted", "No steps."),
      );
    const summary = [h("span.name", key), pill(differs ? "revise" : "same", verdict)];
    return fold(summary, () => h(".pair", sides.map(column)), differs && opened++ < OPEN_AT_FIRST);
  };
  const { reused = [], own = [] } = Object.groupBy(keys, (key) =>
    reached[1].get(key)?.reused ? "reused" : "own",
  );
  const shared = [h("span.name", plural(reused.length, "earlier stage")), pill("same", "Reused")];
  return [reused.length > 0 && fold(shared, () => reused.map(line)), own.map(line)];
}

function judge([inParent, inFork], sides) {
  if (!inParent || !inFork) return inFork ? "Only in the fork" : "Only in the parent";
  if (inFork.reused) return "Reused";
  if (!sides.flat().length) return "Nothing to see";
  const [before, after] = sides.map((steps) => JSON.stringify(steps.map((step) => step.content)));
  return before === after ? "Same" : "Differs";
}
