// What a person may do to a job.

import { offered, post, request } from "../core/api.js";
import { at, h, saveFile } from "../core/dom.js";
import { go, to, toJob } from "../core/routes.js";
import { session } from "../core/session.js";
import { button, dialog, dollars, field, jsonBox } from "../parts/controls.js";
import { readDollars, readObject, select, submit } from "../parts/controls.js";
import { toast } from "../parts/states.js";
import { feedback } from "./feedback.js";
import { fundsOf, fundsView, isShort, refuseTooLittle } from "./waits/funds.js";
import { isStopped } from "./waits/waits.js";

export function actions(watch) {
  const { id, status, finished_at, pruned_at, parent_id } = watch.job;
  const mayAct = session.canAct && !pruned_at;
  const isStuck = status === "failed" || isStopped(watch.job);
  const does = (label, act, look) =>
    button(label, () => act(watch).catch((error) => toast(error.message)), look);
  return [
    mayAct && isStuck && does("Resume", resume, ".primary"),
    parent_id && h("a.button", at({ href: to(`jobs/${id}/compare`) }), "Compare with parent"),
    mayAct && status === "completed" && does("Give feedback", feedback),
    mayAct && does("Fork", fork),
    !pruned_at && does("Download evidence", evidence),
    mayAct && !finished_at && does("Cancel", cancel, ".danger"),
  ];
}

async function cancel(watch) {
  dialog(
    "Cancel this job?",
    submit("Cancel the job", "", ".danger"),
    async () => watch.update(await post(`jobs/${watch.job.id}/cancel`)),
    h("p.muted", "It ends for good. Its record stays, and can be forked."),
  );
}

async function resume(watch) {
  const { job, signal } = watch;
  const funds = isShort(job) && (await fundsOf(job, signal));
  async function send({ budget }) {
    const budget_usd = readDollars(budget);
    if (funds) refuseTooLittle(job, funds, budget_usd ?? job.budget_usd);
    watch.update(await post(`jobs/${job.id}/resume`, { budget_usd }));
  }
  const dropped = job.stages.filter((stage) => stage.status === "dropped").map((stage) => stage.key);
  dialog(
    "Resume this job",
    submit("Resume"),
    send,
    h("p.muted", "It carries on from its record. No recorded call is paid for again."),
    dropped.length > 0 &&
      h("p.caveats", `These stages were left out, and stay so: ${dropped.join(", ")}. Fork to run them.`),
    funds && fundsView(job, funds),
    field("Budget in dollars", dollars("budget", job.budget_usd), "Empty leaves it as it is."),
  );
}

async function fork({ job, signal }) {
  const { models, modes } = await offered(signal);
  const among = (name, names) => select(name, [...new Set([job[name], ...names])], job[name]);
  async function send({ stage, mode, model, budget, options }) {
    const made = await post(`jobs/${job.id}/fork`, {
      stage: stage || null,
      mode,
      model,
      budget_usd: readDollars(budget),
      options: readObject(options.trim() || "{}", "Options"),
    });
    go(toJob(made.id));
  }
  const stages = select("stage", [["", "The start"], ...job.stages.map((stage) => stage.key)]);
  dialog(
    "Fork this job",
    submit("Fork"),
    send,
    field("Run again from", stages, "Earlier stages are reused, and cost nothing."),
    h(".fields", field("Mode", among("mode", modes)), field("Model", among("model", models))),
    field("Budget in dollars", dollars("budget", job.budget_usd)),
    field("Options to change", jsonBox("options", "", '{"passes": 3}')),
  );
}

async function evidence({ job, signal }) {
  const response = await request(`jobs/${job.id}/evidence`, { signal });
  saveFile(await response.blob(), `ponder-${job.id}.json`);
}
