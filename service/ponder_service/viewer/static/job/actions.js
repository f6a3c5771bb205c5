// What a person may do to a job.

import { offered, post, request } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { go, to, toJob } from "../core/routes.js";
import { session } from "../core/session.js";
import { button, dialog, dollars, field, jsonBox, readJson } from "../parts/controls.js";
import { select, submit } from "../parts/controls.js";
import { toast } from "../parts/states.js";

const SCORES = { Right: 1, "Partly right": 0.5, Wrong: 0 };

export function actions(watch) {
  const { id, status, finished_at, pruned_at, parent_id, waits } = watch.job;
  const mayAct = session.canAct && !pruned_at;
  const isStuck = status === "failed" || (status === "waiting" && !waits.length);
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
  const { id, budget_usd } = watch.job;
  dialog(
    "Resume this job",
    submit("Resume"),
    async ({ budget }) => watch.update(await post(`jobs/${id}/resume`, { budget_usd: budget || null })),
    h("p.muted", "It carries on from its record. No recorded call is paid for again."),
    field("Budget in dollars", dollars("budget", budget_usd), "Empty leaves it as it is."),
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
      budget_usd: budget || null,
      options: readJson(options.trim() || "{}", "Options"),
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

async function feedback({ job }) {
  async function send({ score, comment }) {
    await post(`jobs/${job.id}/feedback`, { score: Number(score), comment: comment || null });
    toast("Your feedback is recorded.");
  }
  const choice = ([label, value]) =>
    h("label.option", h("input", at({ type: "radio", name: "score", value, required: true })), label);
  dialog(
    "How good was the answer?",
    submit("Send"),
    send,
    h(".options.few", at({ role: "radiogroup" }), Object.entries(SCORES).map(choice)),
    field("Comment", h("textarea", at({ name: "comment", rows: 3, maxlength: 10_000 }))),
  );
}

/** A plain link could not carry the key, so the pack is fetched and then handed over. */
async function evidence({ job, signal }) {
  const response = await request(`jobs/${job.id}/evidence`, { signal });
  const href = URL.createObjectURL(await response.blob());
  h("a", at({ href, download: `ponder-${job.id}.json` })).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
