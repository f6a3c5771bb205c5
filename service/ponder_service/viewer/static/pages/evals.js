// The tenant's evals, or the one that the address names.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, count } from "../core/format.js";
import { empty } from "../parts/states.js";
import { link, report, sheet } from "../reports/frame.js";
import { scoresView } from "../reports/scores.js";

const PATH = "usage/evals";

export function evalsPage({ params, signal }) {
  return params.name ? oneEval(params, signal) : allEvals(signal);
}

async function allEvals(signal) {
  const { data } = await get("evals", { signal });
  const rows = data.map(({ name, jobs, last_job_at }) => [
    link(PATH, { name }, name),
    count(jobs),
    ago(last_job_at),
  ]);
  const none = empty("No evals yet", ["Run ", h("code", "ponder eval"), " on a file of questions."]);
  const list = rows.length ? sheet(["Eval", "Jobs", "Last run"], rows) : none;
  return report(PATH, { subtitle: "The latest first" }, h(".card.flush", list));
}

async function oneEval(params, signal) {
  const { data } = await get("eval-scores", { params: { eval: params.name }, signal });
  const none = h(".card", empty("There is no such eval", "Check the address."));
  return report(
    PATH,
    { title: params.name, subtitle: "Over every job that this eval has run" },
    data.length ? scoresView(data, params, signal) : none,
  );
}
