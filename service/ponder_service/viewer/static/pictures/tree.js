// A tree of thoughts: what was kept, what was pruned, and the line that led to the answer.

import { at, h } from "../core/dom.js";
import { clip } from "../core/format.js";
import { toJob } from "../core/routes.js";
import { layers } from "./layers.js";

const ROOT = 0;

export function treePicture(job, thoughts) {
  const best = new Set(job.result?.path.map((entry) => entry.step_number));
  const query = h(".node.root", h("small", "Query"), h("span.text", clip(job.query, 200)));
  const nodes = thoughts.map(({ number, content, sources, data }) => {
    const strong = best.has(number);
    const verdict = strong ? "Chosen" : data.kept ? "Kept" : "Pruned";
    const view = h(
      data.kept ? "a.node" : "a.node.pruned",
      at({ href: toJob(job.id, number), title: clip(content, 500) }),
      at({ "data-tone": strong ? "good" : "plain" }),
      h("small", h("b", data.score.toFixed(2)), h("span.verdict", verdict)),
      h("span.text", clip(content, 200)),
    );
    return { id: number, parents: [sources[0] ?? ROOT], view, strong };
  });
  return layers([{ id: ROOT, parents: [], view: query, strong: true }, ...nodes], "The thought tree");
}
