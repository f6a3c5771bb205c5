// What a job has come to: its answer, or why it has none.

import { at, h } from "../core/dom.js";
import { moment, shortId, words } from "../core/format.js";
import { toJob } from "../core/routes.js";
import { card, code, confidence, fold, stepLink } from "../parts/marks.js";
import { banner } from "../parts/states.js";
import { UNATTENDED } from "./waits.js";

export function troubles({ status, error, waits, waiting_for, missing, pruned_at }) {
  const where = error?.stage && [" in stage ", h("code", error.stage)];
  const why = error && [h("p.prose", error.message), h("small", h("code", error.code), where)];
  const kept = "Its query, steps and result were removed. Its stages and costs remain.";
  const lacks = `No worker has ${missing.join(" and ")}. The job goes on when such a worker starts.`;
  return [
    missing.length > 0 && banner("warn", "Waiting for a worker", h("p", lacks)),
    pruned_at && banner("plain", `Pruned on ${moment(pruned_at)}`, h("p", kept)),
    status === "failed" && banner("bad", "The job failed", why),
    status === "waiting" && !waits.length && banner("warn", `Waiting for ${waiting_for}`, why),
    UNATTENDED.includes(waiting_for) && banner("plain", "Waiting", h("ul.bullets", waits.map(awaited))),
  ];
}

function awaited({ id, waiting_for, expires_at }) {
  if (waiting_for === "time") return h("li", `Until ${moment(expires_at)}`);
  return h("li", "For its child ", h("a", at({ href: toJob(id) }), shortId(id)));
}

export function answerCard({ id, result, finished_at }, draft) {
  if (!result) {
    const text = h("p.prose.answer.draft", at({ dir: "auto" }), draft);
    return draft && !finished_at && card("Answer", h("small", "being written"), text);
  }
  const { answer, path, violations, dropped } = result;
  const isCited = Array.isArray(result.citations) && result.citations.every(Number.isInteger);
  const numbers = isCited ? result.citations : path.map((entry) => entry.step_number);
  const cited = new Set(numbers.filter(Boolean));
  const output = result.output ?? result.outputs;
  const objections = Array.isArray(result.objections) ? result.objections : [];
  const links = () => h("p.sources", isCited ? "Cites" : "Rests on", linksTo(id, cited));
  return card(
    "Answer",
    [h("span.spacer"), confidence(result.confidence)],
    h("p.prose.answer", at({ dir: "auto" }), linked(answer, id, cited)),
    output != null && Object.keys(output).length > 0 && code(output),
    cited.size > 30 ? fold(`Rests on ${cited.size} steps`, links) : cited.size > 0 && links(),
    caveats("Objections left", objections),
    caveats("Rules broken", violations.map((each) => `${each.rule}: ${each.message}`)),
    caveats("Stages left out", dropped.map((each) => `${each.stage}: ${words(each.code)}`)),
  );
}

const linksTo = (id, numbers) => [...numbers].map((number) => stepLink(id, number));

/** A "[4]" in the text becomes a link only if the result says that step 4 is cited. */
function linked(text, id, cited) {
  return text.split(/(\[\d+\])/).map((piece, place) => {
    const number = place % 2 && Number(piece.slice(1, -1));
    return cited.has(number) ? stepLink(id, number) : piece;
  });
}

function caveats(title, items) {
  const list = h("ul.bullets", items.map((item) => h("li", item)));
  return items.length > 0 && h(".caveats", h("h4", title), list);
}
