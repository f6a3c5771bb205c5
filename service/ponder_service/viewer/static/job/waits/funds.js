// Why a job is short of money, and what would let it go on.

import { get } from "../../core/api.js";
import { at, h } from "../../core/dom.js";
import { exactUsd, shortId } from "../../core/format.js";
import { toJob } from "../../core/routes.js";
import { card, pill } from "../../parts/marks.js";
import { readPanel } from "../reads.js";

const ROUNDING = 1e-9;

export const isShort = (job) => job.error?.code === "budget_exceeded";
export const fundsOf = (job, signal) => get(`jobs/${job.id}/budget`, { signal });

export function fundsPanel(watch) {
  return readPanel(watch, {
    inputs: ({ job, reads }) => isShort(job) && reads,
    read: () => fundsOf(watch.job, watch.signal),
    show: (funds) => card("Budget", null, fundsView(watch.job, funds)),
  });
}

export function fundsView(job, { needed_usd, caps }) {
  const need = needed_usd != null && ["The next call would reserve ", h("b", exactUsd(needed_usd)), "."];
  return h(
    ".funds",
    need && h("p", need, " Later calls may need more."),
    caps.map((cap) => capView(job, cap, needed_usd ?? 0)),
  );
}

/** With less, the job would stop again at once. */
export function refuseTooLittle(job, { needed_usd, caps }, budget) {
  const own = caps.find((cap) => cap.kind === "job" && cap.name === job.id);
  if (!own || !needed_usd) return;
  const least = leastFor(own, needed_usd);
  if (least - budget > ROUNDING) throw new Error(`Budget: it must be at least ${exactUsd(least)}.`);
}

const leastFor = ({ settled_usd, held_usd }, needed) => settled_usd + held_usd + needed;

function capView(job, cap, needed) {
  const { budget_usd, settled_usd, held_usd } = cap;
  const least = leastFor(cap, needed);
  const lacks = needed > 0 && least > budget_usd;
  const figure = (label, amount) => h("div", h("dt", label), h("dd", exactUsd(amount)));
  const [title, remedy] = described(job, cap);
  return h(
    ".cap",
    h("h3", title, " ", lacks && pill("failed", "Too low")),
    h("dl", figure("Budget", budget_usd), figure("Spent", settled_usd), figure("Held", held_usd)),
    lacks && h("p", "It must be at least ", h("b", exactUsd(least)), ". ", remedy),
  );
}

function described(job, { kind, name, budget_period }) {
  if (kind === "job" && name === job.id) return ["This job's budget", "Raise it as you resume."];
  if (kind === "job") {
    const link = h("a", at({ href: toJob(name) }), shortId(name));
    return [["The budget of job ", link], "Resume that job with a higher one."];
  }
  const who = kind === "user" ? "An admin" : "The operator";
  const remedy = `${who} can raise it. A higher budget for the job does not.`;
  return [`The ${budget_period} budget of ${kind} ${name}`, remedy];
}
