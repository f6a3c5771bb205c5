// What waits for a person: approvals, results, outcomes lost in a crash, and questions.

import { post } from "../../core/api.js";
import { at, fill, h } from "../../core/dom.js";
import { moment } from "../../core/format.js";
import { session } from "../../core/session.js";
import { recount } from "../../parts/count.js";
import { code, stepLink } from "../../parts/marks.js";
import { answerForm, approvalForm, outcomeForm } from "./decisions.js";

const KINDS = {
  approval: { needs: "needs approval to run", route: "approvals", form: approvalForm },
  tool_result: { needs: "waits for its result", route: "tool-results", form: outcomeForm },
  operator: { needs: "may or may not have run", route: "tool-results", form: outcomeForm },
  answer: { route: "answers", form: answerForm },
};
const LAPSED = "It has been decided or has expired, or its job has ended.";

export const UNATTENDED = ["time", "child"];

/** Whether it waits to be resumed, rather than for a decision, a timer or a child. */
export const isStopped = ({ waiting_for, waits }) =>
  waiting_for === "budget" || (waiting_for && !waits.length);

export function waitsPanel(watch) {
  function onDecided(job) {
    watch.update(job);
    recount();
  }
  const cards = waitCards({ onDecided });
  function draw() {
    const { id, waits } = watch.job;
    const own = waits.filter((wait) => !UNATTENDED.includes(wait.waiting_for));
    cards.draw(own.map((wait) => ({ ...wait, request_id: id })));
  }
  return { view: cards.view, draw };
}

/**
 * Cards are only ever added at the end, and none changes its height or leaves. So nothing typed is lost, and
 * one card's button never moves to where another's was.
 */
export function waitCards(hooks) {
  const view = h(".stack");
  const cards = new Map();

  function draw(waits) {
    const open = new Set(waits.map((wait) => wait.id));
    for (const [id, card] of cards) if (!open.has(id)) card.lapse();
    for (const wait of waits) {
      // A failed job's wait comes back when the job is resumed.
      if (cards.has(wait.id) && !cards.get(wait.id).hasLapsed()) continue;
      cards.set(wait.id, waitCard(wait, hooks));
      view.append(cards.get(wait.id).view);
    }
  }

  return { view, draw };
}

function waitCard(wait, { about, onDecided }) {
  const { request_id, waiting_for, tool, expires_at } = wait;
  const { needs, route, form } = KINDS[waiting_for];
  const subject = () => (tool ? h("code", tool) : "The question");
  const title = h("h2", tool ? [subject(), " ", needs] : "The job has a question");
  const body = h(".stack");
  let state = "open";

  async function send(decision, outcome) {
    state = "sending";
    try {
      const job = await post(`jobs/${request_id}/${route}/${wait.id}`, decision);
      close("decided", outcome);
      onDecided(job);
    } catch (error) {
      state = "open";
      throw error;
    }
  }

  function close(ending, { tone, said, details }) {
    const hadFocus = view.contains(document.activeElement);
    state = ending;
    view.style.height = `${view.getBoundingClientRect().height}px`;
    view.dataset.tone = tone;
    fill(title, subject(), " ", said);
    fill(body, details);
    if (hadFocus) view.focus({ preventScroll: true });
  }

  function lapse() {
    if (state !== "open") return;
    const details = [asked(wait), h("p", LAPSED)];
    close("lapsed", { tone: "plain", said: "no longer waits", details });
  }

  const isAdminOnly = wait.admin_only || waiting_for === "operator";
  const mayDecide = isAdminOnly ? session.holder.role === "admin" : session.canAct;
  const barred = isAdminOnly ? "Only an admin's key can decide." : "A viewer's key cannot decide.";
  fill(body, mayDecide ? form(wait, asked(wait), send) : [asked(wait), h("p", barred)]);
  const expiry = expires_at && `. It expires on ${moment(expires_at)}.`;
  const view = h(
    "section.banner.wait",
    at({ "data-tone": "warn", tabindex: -1 }),
    h("div", at({ "aria-live": "polite" }), title),
    about?.(wait),
    h("p", "Asked for in step ", stepLink(request_id, wait.step_number), expiry),
    body,
  );
  return { view, lapse, hasLapsed: () => state === "lapsed" };
}

function asked(wait) {
  if (wait.waiting_for === "answer") {
    return h("p.prose", at({ dir: "auto" }), wait.question ?? "The question is hidden.");
  }
  return wait.arguments ? code(wait.arguments) : h("p", "Its arguments are hidden.");
}
