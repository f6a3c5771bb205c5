// A job beside its parent: their totals, their answers, and each stage.

import { changesBetween, contentsOf } from "../comparison/contents.js";
import { difference } from "../comparison/difference.js";
import { get } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { count, elapsed, percent, plural, shortId, usd } from "../core/format.js";
import { to, toJob } from "../core/routes.js";
import { stepView } from "../job/steps/step.js";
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
  const own = await get(`jobs/${id}/evidence`, { signal });
  const fork = own.job;
  const link = (job, text) => h("a", at({ href: toJob(job.id) }), text, h("code", shortId(job.id)));
  if (!fork.parent_id) {
    return { title: "Compare", view: empty("Nothing to compare", "This job has no parent.") };
  }
  const records = [await get(`jobs/${fork.parent_id}/evidence`, { signal }), own];
  const jobs = records.map((record) => record.job);
  const names = jobs.map((job, side) => link(job, `${SIDES[side]} `));
  const again = h("p", h("a", at({ href: to(`jobs/${id}/compare`) }), "Compare them again"));
  const view = h(
    ".stack",
    crumbs(link(fork), "Compare"),
    h(".question", question(fork)),
    jobs.some((job) => !job.finished_at) && banner("plain", "One of them has not ended", again),
    h(".card.flush", table(".compared", ["Job", ...names], facts(jobs))),
    answers(jobs),
    jobs.some((job) => job.pruned_at)
      ? banner("plain", "One of them was pruned, so their stages cannot be compared")
      : card("Stage by stage", null, h(".stages", stages(jobs, records.map(contentsOf)))),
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

function stages(jobs, reached) {
  const keys = [...new Set([...reached[1].keys(), ...reached[0].keys()])];
  const isAnswer = ({ texts }) => texts.every((text, side) => text === jobs[side].result?.answer);
  let opened = 0;
  const line = (key) => {
    const sides = reached.map((byKey) => byKey.get(key));
    const isPaired = sides.every(Boolean) && !sides[1].reused;
    const changes = isPaired ? changesBetween(sides) : [];
    const differs = changes.length > 0 || !sides.every(Boolean);
    const summary = [h("span.name", key), pill(differs ? "revise" : "same", verdict(sides, changes))];
    const whole = () => h(".pair", sides.map((stage, side) => stepsOf(stage, jobs[side], SIDES[side])));
    const body = () =>
      changes.length ? [changes.map(change), fold("The whole steps", whole)] : whole();
    // The answers are compared above.
    const isNews = changes.length ? !changes.every(isAnswer) : differs;
    return fold(summary, body, isNews && opened++ < OPEN_AT_FIRST);
  };
  const { reused = [], own = [] } = Object.groupBy(keys, (key) =>
    reached[1].get(key)?.reused ? "reused" : "own",
  );
  const shared = [h("span.name", plural(reused.length, "earlier stage")), pill("same", "Reused")];
  return [reused.length > 0 && fold(shared, () => reused.map(line)), own.map(line)];
}

function verdict(sides, changes) {
  const [inParent, inFork] = sides;
  if (!inParent || !inFork) return inFork ? "Only in the fork" : "Only in the parent";
  if (inFork.reused) return "Reused";
  if (changes.length) return "Differs";
  if (sides.some((side) => side.isPartial)) return "Not all is shown";
  return inFork.steps.length || inFork.replies.length ? "Same" : "Nothing recorded";
}

function change({ name, texts }) {
  const column = (parts, side) => {
    const text = texts[side] ? h("p.prose", at({ dir: "auto" }), parts) : h("p.muted", "Nothing");
    return h("div", h("small", SIDES[side]), text);
  };
  return h(".change", h("h4", name), h(".pair", difference(...texts).map(column)));
}

function stepsOf(stage, job, title) {
  const views = stage?.steps.map((step) => stepView(step, job.id)) ?? [];
  return h("div", h("h4", title), views.length ? views : h("p.muted", "No steps."));
}
