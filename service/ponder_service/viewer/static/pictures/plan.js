// A plan's steps, their dependencies and how far each has come.

import { at, h } from "../core/dom.js";
import { words } from "../core/format.js";
import { toJob } from "../core/routes.js";
import { toneOf } from "../parts/marks.js";
import { layers } from "./layers.js";

/** `marks` are the chain's `plan_status` steps. A plan with none is not being carried out. */
export function planPicture(jobId, plan, marks = [], isOver = false) {
  const own = marks.filter((mark) => mark.data.plan_step_number === plan.number);
  const latest = new Map(own.map((mark) => [mark.data.id, mark]));
  const nodes = plan.data.steps.map(({ id, description, tool, dependencies, status: planned }) => {
    const mark = latest.get(id);
    const status = mark?.data.status ?? planned;
    const unstarted = own.length > 0 && (isOver ? "Not run" : "Pending");
    const verdict = status === "pending" ? unstarted : words(status);
    const view = h(
      "a.node",
      at({ href: toJob(jobId, (mark ?? plan).number), title: description }),
      at({ "data-tone": toneOf(status) }),
      h("small", h("b", id), tool && h("code", tool), h("span.verdict", verdict)),
      h("span.text", description),
    );
    return { id, parents: dependencies, view, strong: toneOf(status) !== "plain" };
  });
  return nodes.length > 0 && layers(nodes, "The plan");
}
