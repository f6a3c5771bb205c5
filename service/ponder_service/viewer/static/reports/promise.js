// What a route promises, and whether that still stands.

import { h } from "../core/dom.js";
import { moment, plural } from "../core/format.js";
import { card, pill, tag } from "../parts/marks.js";
import { banner } from "../parts/states.js";
import { link, rate } from "./frame.js";

export function routeState({ broken_at, stale }) {
  if (broken_at) return pill("failed", "Broken");
  return stale.length ? pill("revise", "Stale") : pill("accept", "In force");
}

export function lineup({ panel, staggered, tiebreaker, fallback }) {
  if (!panel.length) return `${fallback} alone`;
  if (panel.length === 1) return `${panel[0]} unchecked`;
  const opening = staggered ? 2 : panel.length;
  const later = panel.slice(opening).map((model) => `confirm ${model}`);
  if (tiebreaker) later.push(`tiebreak ${tiebreaker}`);
  return [panel.slice(0, opening).join(" + "), ...later, `else ${fallback}`].join(", ");
}

export function doubts({ broken_at, stale }) {
  const refit = (cause) => h("p", cause, " Run ", h("code", "ponder fit"), " again.");
  return [
    broken_at &&
      banner("bad", `Broken on ${moment(broken_at)}`, refit("Audits differ more than it allows.")),
    stale.length > 0 &&
      banner("warn", "Stale", refit(`Since the fit, ${stale.join(" and ")} changed.`)),
  ];
}

export function promiseCard({ tolerance, confidence, fallback, audit, measured, created_at }) {
  const { marks, questions, cost_share, allowed_disagreement } = measured;
  const promise =
    marks === "none"
      ? `differs from ${fallback} on at most ${tolerance}% of answers`
      : `loses at most ${plural(tolerance, "point")} of accuracy against ${fallback}`;
  const allowance = `That allows ${rate(allowed_disagreement)} of its answers to differ.`;
  const audits = audit
    ? `It audits ${rate(audit)} of its jobs.`
    : "It audits no job, so nothing checks that.";
  return card(
    "The promise",
    marks === "model-labelled" && tag("model-labelled"),
    h("p", `With ${confidence}% confidence, it ${promise}. ${allowance} ${audits}`),
    h(
      "p.muted",
      `Fitted on ${moment(created_at)} on ${plural(questions, "question")}, `,
      `where it cost ${rate(cost_share)} of what ${fallback} did. `,
      measured.eval && link("usage/evals", { name: measured.eval }, "See the fit's eval"),
    ),
  );
}
