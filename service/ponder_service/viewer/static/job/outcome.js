// What a job has come to: its answer, or why it has none.

import { at, h } from "../core/dom.js";
import { clip, moment, plural, shortId, words } from "../core/format.js";
import { toJob } from "../core/routes.js";
import { markdown } from "../parts/markdown.js";
import { card, caveats, code, confidence, fold, stepLink } from "../parts/marks.js";
import { banner } from "../parts/states.js";
import { withCitations } from "./citations.js";
import { UNATTENDED, isStopped } from "./waits/waits.js";

const MOST_FAILURES = 10;

export function troubles(job) {
  const { status, error, waits, waiting_for, missing, pruned_at } = job;
  const where = error?.stage && [" in stage ", h("code", error.stage)];
  const why = error && [h("p.prose", error.message), h("small", h("code", error.code), where)];
  const kept = "Its query, steps and result were removed. Its stages and costs remain.";
  const lacks = `No worker has ${missing.join(" and ")}. The job goes on when such a worker starts.`;
  const unattended = waits.filter((wait) => status !== "failed" && UNATTENDED.includes(wait.waiting_for));
  return [
    missing.length > 0 && banner("warn", "Waiting for a worker", h("p", lacks)),
    pruned_at && banner("plain", `Pruned on ${moment(pruned_at)}`, h("p", kept)),
    status === "failed" && banner("bad", "The job failed", why),
    isStopped(job) && banner("warn", `Waiting for ${waiting_for}`, why),
    unattended.length > 0 && banner("plain", "Waiting", h("ul.bullets", unattended.map(awaited))),
  ];
}

/** A job can complete although a tool failed, and its answer need not say so. */
export function toolFailures(jobId, results) {
  const failed = results.filter((step) => step.data?.error_code);
  const line = ({ number, content, data }) =>
    h("li", h("code", data.tool), " in step ", stepLink(jobId, number), `: ${clip(content, 200)}`);
  const list = h("ul.bullets", failed.slice(-MOST_FAILURES).map(line));
  return failed.length > 0 && banner("warn", `${plural(failed.length, "tool call")} did not succeed`, list);
}

function awaited({ id, waiting_for, expires_at }) {
  if (waiting_for === "time") return h("li", `For a timer, until ${moment(expires_at)}`);
  return h("li", "For its child ", h("a", at({ href: toJob(id) }), shortId(id)));
}

export function answerCard({ id, mode, result, finished_at }, draft) {
  if (!result) {
    const text = () => h(".answer.draft", markdown(draft));
    return draft && !finished_at && card("Answer", h("small", "being written"), text());
  }
  const { answer, path, violations, dropped } = result;
  const isCited = Array.isArray(result.citations) && result.citations.every(Number.isInteger);
  const numbers = isCited ? result.citations : path.map((entry) => entry.step_number);
  const cited = new Set(numbers.filter(Boolean));
  const output = result.output ?? result.outputs;
  const objections = Array.isArray(result.objections) ? result.objections : [];
  const isRefused = mode === "reflexion" && result.passed === false;
  const steps = cited.size > 1 ? " steps" : " step";
  const links = () => h("p.sources", isCited ? "Cites" : "Rests on", steps, linksTo(id, cited));
  return card(
    "Answer",
    [h("span.spacer"), confidence(result.confidence)],
    isRefused && h("p.caveats", "No attempt was accepted. This is the best of them."),
    h(".answer", withCitations(markdown(answer), id, cited)),
    output != null && Object.keys(output).length > 0 && code(output),
    cited.size > 30 ? fold(`Rests on ${cited.size} steps`, links) : cited.size > 0 && links(),
    caveats("Objections left", objections),
    caveats("Rules broken", violations.map((each) => `${each.rule}: ${each.message}`)),
    caveats("Stages left out", dropped.map((each) => `${each.stage}: ${words(each.code)}`)),
  );
}

const linksTo = (id, numbers) => [...numbers].map((number) => stepLink(id, number));
