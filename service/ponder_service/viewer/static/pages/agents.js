// Runs one agent at a time. Each is a job whose parent is the last, and the address lists them.

import { allSteps, get } from "../core/api.js";
import { at, fill, h } from "../core/dom.js";
import { elapsed, sum, usd, words } from "../core/format.js";
import { note, to, toJob } from "../core/routes.js";
import { troubles } from "../job/outcome.js";
import { Relay } from "../job/relay.js";
import { isMechanics, kindOf } from "../job/steps/kinds.js";
import { stepView } from "../job/steps/step.js";
import { field, form, select, submit } from "../parts/controls.js";
import { card, caveats, jobStatus, prose } from "../parts/marks.js";
import { failure } from "../parts/states.js";
import { queryField } from "../parts/terms.js";
import { planPicture } from "../pictures/plan.js";

/** Each agent, and the one that usually follows it. */
const AGENTS = new Map([
  ["complexity", "thought"],
  ["thought", "planner"],
  ["planner", "critic"],
  ["critic", "planner"],
]);
const LENSES = ["feasibility", "completeness", "risk"];
const ISSUES = "The planner will be given these issues";
const MOST_RESTORED = 50;

export async function agentsView(terms, params, signal) {
  const ids = (params.jobs ?? "").split(",").filter((id) => /^[\w-]+$/.test(id));
  const jobs = await Promise.all(ids.slice(-MOST_RESTORED).map((id) => get(`jobs/${id}`, { signal })));
  const relay = new Relay(jobs);
  const [track, asked, results, next] = ["ol.relay", ".card", ".stack", ".card"].map((s) => h(s));

  async function run(fields, kind = "complexity") {
    await relay.start(kind, {
      ...(!relay.parent && { query: fields.query, ...terms.read(fields) }),
      ...(kind === "critic" && fields.lens && { options: { lens: fields.lens } }),
    });
    if (signal.aborted) return;
    note(to("try/agents", { jobs: jobs.map((each) => each.id).join() }));
    await show(jobs.length - 1);
    offer();
    next.querySelector(".primary").focus();
  }

  /** It returns only once the job's outcome is known, because what comes next depends on that. */
  async function show(place) {
    const box = results.appendChild(h("div"));
    const { id } = jobs[place];
    next.hidden = true;
    fill(asked, h("h4", "Query"), prose(jobs[place].query));
    for (;;) {
      try {
        while (["queued", "running"].includes(jobs[place].status)) {
          fill(box, resultCard(jobs[place], h("p.working", "Thinking")));
          jobs[place] = await get(`jobs/${id}`, { params: { wait: 20 }, signal });
        }
        const steps = (await allSteps(id, signal)).filter((step) => !isMechanics(step));
        const plan = steps.find((step) => kindOf(step) === "plan");
        const views = steps.map((step) => stepView(step, id));
        return fill(box, resultCard(jobs[place], [h("div", views), plan && planPicture(id, plan)]));
      } catch (error) {
        await new Promise((retry) => {
          fill(box, h(".card", failure(error, retry))).querySelector(".button").focus();
        });
      }
    }
  }

  function offer() {
    const from = relay.parent;
    const usual = AGENTS.get(from?.mode) ?? "complexity";
    const done = new Set(jobs.filter((job) => job.result).map((job) => job.mode));
    const stop = (kind) =>
      h(done.has(kind) ? "li.done" : "li", at({ "aria-current": kind === usual && "step" }), words(kind));
    const choice = (kind) =>
      submit(`${from ? "Pass to" : "Start with"} ${kind}`, kind, kind === usual ? ".primary" : "");
    const afresh = from && [h("span.spacer"), h("a", at({ href: to("try/agents") }), "New query")];
    const choices = h(".buttons", [...new Set([usual, ...AGENTS.keys()])].map(choice), afresh);
    const lens = h(".fields", field("The critic's lens", select("lens", LENSES)));
    const fields = from
      ? [caveats(ISSUES, relay.issues), done.has("planner") && lens]
      : [queryField(), terms.view];
    fill(track, [...AGENTS.keys()].map(stop));
    fill(next, form(run, fields, h("small", aboutMoney(from, jobs)), choices));
    next.hidden = false;
  }

  offer();
  (async () => {
    for (const place of jobs.keys()) await show(place);
    if (jobs.length) offer();
  })();
  return [track, asked, results, next];
}

function aboutMoney(from, jobs) {
  if (!from) return "The budget is for each agent, not for all of them together.";
  const costs = jobs.map((job) => job.metrics.total_cost_usd);
  const spent = `The cost so far is ${usd(costs.includes(null) ? null : sum(costs, (cost) => cost))}.`;
  return from.budget_usd == null ? spent : `Each agent may spend ${usd(from.budget_usd)}. ${spent}`;
}

function resultCard(job, body) {
  const cost = job.finished_at && h("small", `${elapsed(job)} · ${usd(job.metrics.total_cost_usd)}`);
  const open = h("a", at({ href: toJob(job.id) }), "Open");
  return card(words(job.mode), [jobStatus(job), h("span.spacer"), cost, open], troubles(job), body);
}
