// The list of a job's steps. It only grows, a slice to a frame, so a long one never blocks input.

import { h, region } from "../../core/dom.js";
import { plural } from "../../core/format.js";
import { check } from "../../parts/controls.js";
import { card } from "../../parts/marks.js";
import { empty, loading } from "../../parts/states.js";
import { labeller } from "./roles.js";
import { stepView } from "./step.js";

const STEPS_A_FRAME = 60;
// The browser skips a whole block that is out of sight, which is cheaper than skipping each step.
const STEPS_A_BLOCK = 20;

export function chainPanel(watch) {
  const list = h(".chain");
  const tail = region("div");
  const total = h("small");
  const views = [];
  const labelOf = labeller(watch.job);
  let wanted = null;
  let frame = 0;

  function draw() {
    const { job, steps } = watch;
    for (const step of steps.slice(views.length, views.length + STEPS_A_FRAME)) {
      if (views.length % STEPS_A_BLOCK === 0) list.append(h(".block"));
      const view = stepView(step, job.id, { label: labelOf(step), steps });
      views.push(list.lastChild.appendChild(view));
    }
    cancelAnimationFrame(frame);
    if (views.length < steps.length && !watch.signal.aborted) frame = requestAnimationFrame(draw);
    total.textContent = `${plural(views.length, "step")}, model calls included`;
    const isBehind = views.length < job.metrics.total_steps;
    tail.draw([job.status, isBehind, !views.length], () => ending(job, isBehind, views.length));
    if (views[wanted - 1]) reveal(wanted);
  }

  /** Go to a step, now or as soon as it has arrived. */
  function reveal(number) {
    const view = views[number - 1];
    wanted = view ? null : number;
    if (!view) return;
    list.querySelector(".chosen")?.classList.remove("chosen");
    view.classList.add("chosen");
    // The blocks around it take their true heights now, and not after the scroll.
    const block = view.parentElement;
    for (const each of [block.previousSibling, block]) each?.classList.add("laid-out");
    view.scrollIntoView();
    view.focus({ preventScroll: true });
  }

  const onchange = ({ target }) => list.classList.toggle("whole", target.checked);
  const tools = [total, h("span.spacer"), check("Show model calls", { onchange })];
  return { view: card("Chain", tools, list, tail.view), draw, reveal };
}

function ending({ status }, isBehind, shown) {
  if (status === "running") return h("p.working", "Thinking");
  if (isBehind) return loading();
  if (shown) return null;
  return status === "queued"
    ? empty("Queued", "Steps appear here once a worker takes the job.")
    : empty("No steps", "The job recorded none.");
}
