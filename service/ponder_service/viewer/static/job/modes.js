// How each mode came to its result. For a key that may not see it, any field may be missing.

import { at, h } from "../core/dom.js";
import { clip, count, percent, plural, usd } from "../core/format.js";
import { card, pill, stance, stepLink, tag } from "../parts/marks.js";

const HIDDEN = "[hidden]";
const SETTLERS = {
  panel: "The panel agreed, so the fallback was not needed.",
  tiebreaker: "The panel disagreed, and the tiebreaker made a majority.",
  fallback: "The panel came to no agreement, so the fallback answered.",
};

/** Each gives a card's title and body, from the result. */
const MODES = new Map(
  Object.entries({
    "multi-agent": ({ consensus: { rounds, agreement, participants } }, link) => [
      "Agents",
      h("p", `After ${plural(rounds, "round")}, ${percent(agreement)} agree with the answer.`),
      entries(participants, (each) => agent(each, link)),
    ],
    vote: ({ votes, samples, agreement }, link) => [
      "Votes",
      h("p", `The answer won ${percent(agreement)} of ${plural(samples, "sample")}.`),
      entries(votes, (vote) => tally(vote.answer, vote.count, samples, link(vote))),
    ],
    cascade: (result, link) => [
      "Votes",
      h("p", settled(result), " The words are those of ", h("code", result.model), "."),
      ballots(result.votes, link),
      h("p.muted", [saving(result), routeOf(result), auditOf(result)].filter(Boolean).join(" ")),
    ],
    reflexion: ({ passed, attempts, reflections }, link) => [
      "Attempts",
      h("p", passed ? "The evaluator accepted the last attempt." : "The evaluator accepted no attempt."),
      entries(attempts, (each, place) => attempt(each, place + 1, reflections[place], link)),
    ],
  }),
);

export function modeCard({ id, mode, result }) {
  if (!result || !MODES.has(mode)) return null;
  const link = ({ step_number }) => step_number > 0 && stepLink(id, step_number);
  try {
    const [title, ...body] = MODES.get(mode)(result, link);
    return card(title, null, body);
  } catch {
    // A deployment's own mode may have taken the name.
    return null;
  }
}

const entries = (items, view) =>
  items?.length > 0 && h("ul.entries", items.map((item, place) => h("li", view(item, place))));
const settled = ({ votes, answered_by }) => (votes.length ? SETTLERS[answered_by] : "There is no panel.");
const quoted = (text) => h("p.prose", at({ dir: "auto" }), clip(text ?? HIDDEN, 400));

function agent(each, link) {
  const marks = [
    each.agrees != null && stance(each.agrees),
    each.verified != null && tag(each.verified ? "verified" : "not upheld"),
    each.model && h("code", each.model),
    each.confidence != null && h("small", `${percent(each.confidence)} sure`),
  ];
  return [h(".buttons", h("b", "Agent ", each.agent), marks, link(each)), quoted(each.answer)];
}

function tally(answer, votes, total, more) {
  const share = h("span.share", h("i", at({ "--share": votes / total })));
  return [h(".buttons", h("b", `${count(votes)} of ${count(total)}`), share, more), quoted(answer)];
}

/** By their exact words. Ponder may have counted two wordings as one answer. */
function ballots(votes, link) {
  const said = (vote) => (vote.error ? `No answer (${vote.error})` : vote.answer);
  const groups = [...Map.groupBy(votes, (vote) => said(vote) ?? vote).values()];
  const voters = (group) => group.map((vote) => [h("code", vote.model), link(vote)]);
  groups.sort((first, second) => second.length - first.length);
  return entries(groups, (group) => tally(said(group[0]), group.length, votes.length, voters(group)));
}

function saving({ saving_usd, answered_by }) {
  if (saving_usd == null) return "The saving is unknown, because a price is.";
  if (saving_usd < 0) return `It cost ${usd(-saving_usd)} more than the fallback alone.`;
  return `It saved ${answered_by === "fallback" ? "" : "an estimated "}${usd(saving_usd)}.`;
}

function routeOf({ route }) {
  const state = route?.broken ? ", which is broken" : route?.stale ? ", which is stale" : "";
  return route && `It took route ${route.name}@${route.version}${state}.`;
}

function auditOf({ audit }) {
  if (audit?.agrees == null) return null;
  return `In an audit, ${audit.model} ${audit.agrees ? "agreed" : "disagreed"}.`;
}

function attempt(each, number, lesson, link) {
  const verdict = each.passed ? pill("accept", "Accepted") : pill("failed", "Not accepted");
  const marks = each.passed != null && [verdict, h("small", `scored ${percent(each.score)}`)];
  return [
    h(".buttons", h("b", `Attempt ${number}`), marks, link(each)),
    each.answer !== null && quoted(each.answer),
    each.feedback && h("p.muted.prose", each.feedback),
    lesson?.reflection && h("p.muted.prose", h("b", "Lesson: "), lesson.reflection),
  ];
}
