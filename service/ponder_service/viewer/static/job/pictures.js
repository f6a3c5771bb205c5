// Offers whichever pictures a job's steps allow.

import { h, region } from "../core/dom.js";
import { segments } from "../parts/controls.js";
import { card } from "../parts/marks.js";
import { graphPicture } from "../pictures/graph.js";
import { planPicture } from "../pictures/plan.js";
import { treePicture } from "../pictures/tree.js";

export function picturesPanel(watch) {
  const [tabs, body] = [region("div"), region("div")];
  const view = card("Structure", [h("span.spacer"), tabs.view], body.view);
  let chosen = null;

  function draw() {
    const { job, steps } = watch;
    // A finished job is drawn once, when all of its steps are here.
    const isArriving = job.finished_at && steps.length < job.metrics.total_steps;
    const pictures = isArriving ? {} : available(watch);
    const names = Object.keys(pictures);
    view.hidden = !names.length;
    if (view.hidden) return;
    const name = chosen ?? names[0];
    const choices = names.map((each) => [each, each]);
    tabs.draw(names, () => names.length > 1 && segments("Picture", choices, name, choose));
    const [inputs, make] = pictures[name];
    const { scrollLeft = 0, scrollTop = 0 } = body.view.querySelector(".picture") ?? {};
    body.draw([name, inputs, job.status], () => {
      requestAnimationFrame(() => view.querySelector(".picture")?.scrollTo(scrollLeft, scrollTop));
      return make();
    });
  }

  function choose(name) {
    chosen = name;
    draw();
  }

  return { view, draw };
}

/** By name, what each picture depends on and how to draw it. The most telling comes first. */
function available(watch) {
  const { job, steps } = watch;
  const [nodes, marks] = [watch.ofKind("node"), watch.ofKind("plan_status")];
  const plan = watch.ofKind("plan").at(-1);
  const isAdvice = job.status === "completed" && !marks.length;
  const drawPlan = () => [
    h("p.goal", plan.data.goal),
    planPicture(job.id, plan, marks, Boolean(job.finished_at)),
    isAdvice && h("p.legend", "This plan guided the answer. It was not meant to be carried out."),
  ];
  const hasEdges = steps.some((step) => step.sources?.length);
  return {
    ...(nodes.length && { Tree: [nodes.length, () => treePicture(job, nodes)] }),
    ...(plan && { Plan: [[plan.number, marks.length], drawPlan] }),
    ...(hasEdges && { Graph: [steps.length, () => graphPicture(job, steps)] }),
  };
}
