// The uses of tools that wait for a person: approvals, results, and outcomes lost in a crash.

import { post } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { json, moment } from "../core/format.js";
import { session } from "../core/session.js";
import { field, form, jsonBox, readJson, submit } from "../parts/controls.js";
import { code, stepLink } from "../parts/marks.js";
import { banner } from "../parts/states.js";

const TITLES = {
  approval: "needs approval to run",
  tool_result: "waits for its result",
  operator: "may or may not have run",
};

/** A wait keeps its form while it is open, so that nothing typed is lost to a redraw. */
export function waitsPanel(watch) {
  const view = h(".stack");
  const open = new Map();

  function draw() {
    const { waits } = watch.job;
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
  const shown = wait.arguments ? code(wait.arguments) : h("p", "Its arguments are hidden.");
  const barred = isAdminOnly ? "Only an admin's key can decide." : "A viewer's key cannot decide.";
  const decide = () =>
    wait.waiting_for === "approval"
      ? approvalForm(wait, shown, send("approvals"))
      : outcomeForm(wait, shown, send("tool-results"));
  const expiry = wait.expires_at && `. It expires on ${moment(wait.expires_at)}.`;
  return banner(
    "warn",
    [h("code", wait.tool), " ", TITLES[wait.waiting_for]],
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
