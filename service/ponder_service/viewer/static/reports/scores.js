// One eval: each mode and model's accuracy against its cost.

import { fill, h } from "../core/dom.js";
import { NONE, count, moment, plural, usd } from "../core/format.js";
import { note, to } from "../core/routes.js";
import { button } from "../parts/controls.js";
import { card, tag } from "../parts/marks.js";
import { intervals } from "../pictures/intervals.js";
import { rate, sheet } from "./frame.js";
import { mistakesCard } from "./mistakes.js";

const COLUMNS = [
  "Mode and model",
  "Accuracy",
  "95% interval",
  "Cost of a question",
  "Graded",
  "Wrong answers",
];

const nameOf = ({ mode, model }) => `${mode} on ${model}`;
const interval = (score) => `${rate(score.accuracy_low)} to ${rate(score.accuracy_high)}`;

export function scoresView(scores, { name, variant }, signal) {
  const box = h(".stack");
  const title = (score) => [h("span.badge", scores.indexOf(score) + 1), nameOf(score)];
  const load = (score) => mistakesCard(title(score), { eval: name, variant: score.variant }, signal);

  function open(score) {
    note(to("usage/evals", { name, variant: score.variant }));
    fill(box, load(score)).firstChild.focus();
  }

  const chosen = scores.find((score) => score.variant === variant);
  if (chosen) fill(box, load(chosen));
  const rows = scores.map((score, place) => cells(score, place + 1, scores, open));
  return [chart(scores, open), h(".card.flush", sheet(COLUMNS, rows)), box];
}

function chart(scores, open) {
  const points = scores
    .map((score, place) => ({
      score,
      mark: place + 1,
      cost: score.mean_cost_usd,
      accuracy: score.accuracy,
      low: score.accuracy_low,
      high: score.accuracy_high,
      says: `${nameOf(score)}: ${interval(score)}, at ${usd(score.mean_cost_usd)}`,
    }))
    .filter(({ cost, accuracy }) => cost != null && accuracy != null);
  const graded = new Set(scores.map((score) => score.graded));
  const notes = [
    points.length < scores.length && "A row with no grade, or with an unknown cost, is not drawn.",
    graded.size > 1 && "The rows were not all graded on the same questions.",
    scores.some((score) => score.model_labelled) &&
      "A model-labelled mark is a judge's, and may be wrong.",
  ];
  return card(
    "Accuracy against cost",
    h("small", "with 95% intervals"),
    points.length > 0 && intervals(points, (point) => open(point.score)),
    notes.map((text) => text && h("small", text)),
  );
}

function cells(score, number, scores, open) {
  const { graded, correct, failed, jobs, model_labelled } = score;
  const judged = model_labelled > 0 && h("small", tag(`${count(model_labelled)} model-labelled`));
  const wrong = button(`${count(graded - correct)} wrong`, () => open(score));
  return [
    [h("span.badge", number), h("b", nameOf(score)), distinction(score, scores)],
    [rate(score.accuracy), judged],
    graded ? interval(score) : NONE,
    graded ? usd(score.mean_cost_usd) : NONE,
    `${count(graded)} of ${count(jobs)}`,
    graded > correct ? [wrong, failed > 0 && h("small", `with ${plural(failed, "failure")}`)] : NONE,
  ];
}

/** What tells it from others of its mode and model: its options, or else when it ran. */
function distinction(score, scores) {
  const others = scores.filter((other) => other !== score && nameOf(other) === nameOf(score));
  const own = Object.entries(score.options ?? {})
    .map(([name, value]) => [name, JSON.stringify(value)])
    .filter(([name, text]) => others.some((other) => JSON.stringify(other.options?.[name]) !== text));
  const said = [...own.map((pair) => pair.join("=")), `last run ${moment(score.last_job_at)}`];
  return others.length > 0 && h("small", said.join(", "));
}
