// What has been said of a job's answer, and the dialog that sets this key's own rating.

import { get, put } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { moment, percent } from "../core/format.js";
import { dialog, field, submit } from "../parts/controls.js";
import { card, pill, prose, tag } from "../parts/marks.js";
import { toast } from "../parts/states.js";
import { readPanel } from "./reads.js";

const SCORES = new Map([
  [1, "Right"],
  [0.5, "Partly right"],
  [0, "Wrong"],
]);
const MOST_SHOWN = 20;

const ratingsOf = async ({ job, signal }) => (await get(`jobs/${job.id}/feedback`, { signal })).data;

export function feedbackPanel(watch) {
  return readPanel(watch, {
    inputs: ({ job, reads }) => job.status === "completed" && reads,
    read: () => ratingsOf(watch),
    show(ratings) {
      const shown = ratings.filter((each, place) => each.own || place >= ratings.length - MOST_SHOWN);
      const note = shown.length < ratings.length && h("small", `${shown.length} of ${ratings.length}`);
      return ratings.length > 0 && card("Feedback", note, shown.map(ratingView));
    },
  });
}

function ratingView({ score, comment, own, created_at }) {
  const state = score === 1 ? "accept" : score < 0.5 ? "failed" : "revise";
  const marks = [pill(state, SCORES.get(score) ?? percent(score)), own && tag("this key's")];
  return h(".rating", h(".buttons", marks, h("small", moment(created_at))), comment && prose(comment));
}

export async function feedback(watch) {
  const own = (await ratingsOf(watch)).find((rating) => rating.own);
  async function send({ score, comment }) {
    await put(`jobs/${watch.job.id}/feedback`, { score: Number(score), comment: comment || null });
    toast("Your feedback is recorded.");
    watch.refresh();
  }
  function choice([value, label]) {
    const radio = at({ type: "radio", name: "score", value, checked: value === own?.score });
    return h("label.option", h("input", radio, at({ required: true })), label);
  }
  dialog(
    "How good was the answer?",
    submit("Send"),
    send,
    own && h("p.muted", "This replaces the rating that this key gave before."),
    h(".options.few", at({ role: "radiogroup" }), [...SCORES].map(choice)),
    field("Comment", h("textarea", at({ name: "comment", rows: 3, maxlength: 10_000 }), own?.comment)),
  );
}
