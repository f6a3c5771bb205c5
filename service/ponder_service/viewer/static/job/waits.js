// What waits for a person: approvals, results, outcomes lost in a crash, and questions.

import { post } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { json, moment } from "../core/format.js";
import { session } from "../core/session.js";
import { field, form, jsonBox, readJson, select, submit } from "../parts/controls.js";
import { code, stepLink } from "../parts/marks.js";
import { banner } from "../parts/states.js";

const TITLES = {
  approval: "needs approval to run",
  tool_result: "waits for its result",
  operator: "may or may not have run",
};

export const UNATTENDED = ["time", "child"];

/** A wait keeps its form while it is open, so that nothing typed is lost to a redraw. */
export function waitsPanel(watch) {
  const view = h(".stack");
  const open = new Map();

  function draw() {
    const waits = watch.job.waits.filter((wait) => !UNATTENDED.includes(wait.waiting_for));
    for (const [id, box] of open) {
      if (waits.some((wait) => wait.id === id)) continue;
      box.remove();
      open.delete(id);
    }
    for (const wait of waits) {
      if (!open.has(wait.id)) open.set(wait.id, view.appendChild(waitView(watch, wait)));
    }
  }

  return { view, draw };
}

function waitView(watch, wait) {
  const { id } = watch.job;
  const send = (route) => async (body) =>
    watch.update(await post(`jobs/${id}/${route}/${wait.id}`, body));
  const isAdminOnly = wait.admin_only || wait.waiting_for === "operator";
  const mayDecide = isAdminOnly ? session.holder.role === "admin" : session.canAct;
  const isQuestion = wait.waiting_for === "answer";
  const shown = isQuestion
    ? h("p.prose", at({ dir: "auto" }), wait.question ?? "The question is hidden.")
    : wait.arguments ? code(wait.arguments) : h("p", "Its arguments are hidden.");
  const barred = isAdminOnly ? "Only an admin's key can decide." : "A viewer's key cannot decide.";
  function decide() {
    if (isQuestion) return answerForm(wait, shown, send("answers"));
    if (wait.waiting_for === "approval") return approvalForm(wait, shown, send("approvals"));
    return outcomeForm(wait, shown, send("tool-results"));
  }
  const expiry = wait.expires_at && `. It expires on ${moment(wait.expires_at)}.`;
  return banner(
    "warn",
    isQuestion ? "The job has a question" : [h("code", wait.tool), " ", TITLES[wait.waiting_for]],
    h("p", "Asked for in step ", stepLink(id, wait.step_number), expiry),
    mayDecide ? decide() : [shown, h("p", barred)],
  );
}

function approvalForm(wait, shown, send) {
  const proposed = wait.arguments && json(wait.arguments);
  function decide({ edited = proposed, reason }, decision) {
    const isEdited = decision === "approve" && edited !== proposed;
    const changes = isEdited ? { arguments: readJson(edited, "Arguments") } : {};
    return send({ decision, reason: reason.trim() || null, ...changes });
  }
  // In a one-line field, Enter would press Approve for someone who is explaining a rejection.
  const reason = h("textarea", at({ name: "reason", rows: 2, maxlength: 10_000 }));
  return form(
    decide,
    h(
      ".fields",
      proposed ? field("Arguments", jsonBox("edited", proposed), "You may edit them.") : shown,
      field("Reason", reason, "Optional. The model sees why it was rejected."),
    ),
    h(".buttons", submit("Approve", "approve"), submit("Reject", "reject", ".danger")),
  );
}

function answerForm({ answer_schema: schema }, shown, send) {
  const choices = schema?.type === "boolean" ? [true, false] : schema?.enum;
  const isText = !choices && (!schema || schema.type === "string");
  const labelled = (value) => [json(value), typeof value === "string" ? value : json(value)];
  const text = () => h("textarea", at({ name: "text", rows: 2, dir: "auto" }));
  const control = choices ? select("text", choices.map(labelled)) : isText ? text() : jsonBox("text");
  const isJson = !choices && !isText;
  return form(
    (fields) => send({ value: isText ? fields.text : readJson(fields.text, "Answer") }),
    shown,
    field("Answer", control, isJson && "As JSON, under this schema:"),
    isJson && code(schema),
    h(".buttons", submit("Send the answer", "answer")),
  );
}

function outcomeForm(wait, shown, send) {
  function decide({ text }, outcome) {
    if (outcome === "retry") return send({ retry: true });
    if (outcome === "error" && !text.trim()) throw new Error("Result: say why it failed.");
    return send(outcome === "error" ? { error: text } : { value: readJson(text, "Result") });
  }
  return form(
    decide,
    shown,
    field("Result", jsonBox("text"), "Its value as JSON (text in quotes), or why it failed."),
    h(
      ".buttons",
      submit("Send the result", "value"),
      submit("Report a failure", "error", ""),
      wait.waiting_for === "operator" && submit("Run it again", "retry", ".danger"),
    ),
  );
}
