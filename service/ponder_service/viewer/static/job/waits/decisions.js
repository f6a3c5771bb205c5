// The forms that decide a wait. Each gives `send` the request's body, and what to show afterwards.

import { at, h } from "../../core/dom.js";
import { json } from "../../core/format.js";
import { field, form, jsonBox, readJson, readObject, select, submit } from "../../parts/controls.js";
import { code } from "../../parts/marks.js";
import { edits, remark } from "../steps/edits.js";

export function approvalForm(wait, shown, send) {
  const proposed = wait.arguments && json(wait.arguments);
  function decide({ edited = proposed, reason: typed }, decision) {
    const reason = typed.trim() || null;
    const why = remark("Reason", reason);
    if (decision === "reject") {
      return send({ decision, reason }, { tone: "bad", said: "was rejected", details: [shown, why] });
    }
    const given = edited === proposed ? wait.arguments : readObject(edited, "Arguments");
    const changes = given && edits(wait.arguments, given);
    const said = changes ? "was approved with changes" : "was approved";
    const body = { decision, reason, ...(changes && { arguments: given }) };
    const next = h("p.muted", "The job's chain will show whether it worked.");
    return send(body, { tone: "good", said, details: [changes, why, changes ? code(given) : shown, next] });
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

export function answerForm({ answer_schema: schema }, shown, send) {
  const choices = schema?.type === "boolean" ? [true, false] : schema?.enum;
  const isText = !choices && (!schema || schema.type === "string");
  const isJson = !choices && !isText;
  const worded = (value) => (typeof value === "string" ? value : json(value));
  function control() {
    if (isJson) return jsonBox("text");
    if (isText) return h("textarea", at({ name: "text", rows: 2, dir: "auto" }));
    // No choice is made for someone who only presses the button.
    const offered = [["", "Choose one"], ...choices.map((value) => [json(value), worded(value)])];
    return Object.assign(select("text", offered), { required: true });
  }
  function decide({ text }) {
    const value = isText ? text : readJson(text, "Answer");
    const details = [shown, remark("Answer", worded(value))];
    return send({ value }, { tone: "good", said: "was answered", details });
  }
  return form(
    decide,
    shown,
    field("Answer", control(), isJson && "As JSON, under this schema:"),
    isJson && code(schema),
    h(".buttons", submit("Send the answer", "answer")),
  );
}

export function outcomeForm(wait, shown, send) {
  function decide({ text }, outcome) {
    const sent = (body, tone, said, more) => send(body, { tone, said, details: [shown, more] });
    if (outcome === "retry") return sent({ retry: true }, "good", "was ordered to run again");
    if (outcome === "value") {
      return sent({ value: readJson(text, "Result") }, "good", "has its result", remark("Result", text));
    }
    if (!text.trim()) throw new Error("Result: say why it failed.");
    return sent({ error: text }, "bad", "was reported as failed", remark("Reason", text));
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
