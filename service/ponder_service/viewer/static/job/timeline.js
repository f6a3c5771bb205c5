// A job's stages against time, each with its cost and how long it was queued, ran and waited.

import { at, h, region } from "../core/dom.js";
import { NONE, duration, plural, usd, words } from "../core/format.js";
import { toJob } from "../core/routes.js";
import { card, toneOf } from "../parts/marks.js";
import { roleOf } from "./steps/roles.js";

const STAGES_A_BLOCK = 50;

export function timelinePanel(watch) {
  const list = h(".timeline", at({ role: "list" }));
  const total = h("small");
  const remark = region("div");
  const rows = new Map();

  function draw() {
    const { job } = watch;
    const origin = Math.min(...job.stages.map((stage) => startOf(stage) ?? Infinity));
    let span = 1;
    for (const stage of job.stages) {
      if (!rows.has(stage.key)) add(stage.key);
      const start = startOf(stage);
      const running = stage.status === "running" ? Math.ceil(Date.now() / 500) * 500 : start;
      const end = start && (stage.finished_at ? Date.parse(stage.finished_at) : running);
      const times = start && [start - origin, end - start];
      const facts = watch.stages.get(stage.key);
      if (start) span = Math.max(span, end - origin);
      const inputs = [stage, times, facts];
      rows.get(stage.key).draw(inputs, () => stageRow(job, stage, times, facts));
    }
    list.style.setProperty("--whole", span);
    total.textContent = plural(job.stages.length, "stage");
    const hides = watch.ofKind("hidden").length > 0;
    const said = hides ? "Costs leave out hidden steps." : !rows.size && "No stage has started.";
    remark.draw(said, () => said && h("p.muted", said));
  }

  function add(key) {
    if (rows.size % STAGES_A_BLOCK === 0) list.append(h(".block"));
    rows.set(key, region("div"));
    list.lastChild.appendChild(rows.get(key).view).role = "listitem";
  }

  return { view: card("Timeline", total, list, remark.view), draw };
}

/** A reused stage ran in the parent's time. */
const startOf = (stage) => (stage.started_at && !stage.reused ? Date.parse(stage.started_at) : null);

function stageRow(job, stage, times, facts) {
  const { key, status, reused, total_running_ms: running } = stage;
  const isTimed = running != null && status === "completed";
  const cost = job.pruned_at || !facts || facts.cost === 0 ? NONE : usd(facts.cost);
  const place = roleOf(job, key) ?? (key.includes("/") && branchOf(key));
  const busy = times && Math.min((running ?? times[1]) / (times[1] || 1), 1);
  const bar = times && h("i", at({ "--start": times[0], "--length": times[1], "--busy-share": busy }));
  return h(
    facts ? "a.stage-row" : ".stage-row",
    at({ href: facts && toJob(job.id, facts.first), "data-tone": toneOf(status) }),
    at({ title: `${key}: ${status}` }),
    h("span.name", key.split("/").at(-1), place && h("small", ` ${place}`)),
    h("small", reused ? "Reused" : !isTimed && words(status)),
    h("small", cost),
    h("span.track", bar),
    running != null && spent(stage),
  );
}

/** A stage that never waited does not say so. */
function spent(stage) {
  const part = (label) => {
    const time = stage[`total_${label}_ms`];
    return (time > 0 || label !== "waiting") && h("span", `${label} `, h("b", duration(time)));
  };
  return h("span.spent", ["queued", "running", "waiting"].map(part));
}

/** `parallel.2/0/critic.1` is in branch 0 of group 2. */
function branchOf(key) {
  const forks = [...key.matchAll(/\.(\d+)\/(\d+)\//g)];
  return forks.map(([, group, branch]) => `group ${group}, branch ${branch}`).join(" › ");
}
