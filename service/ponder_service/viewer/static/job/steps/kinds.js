// Tells what a step is. Users' stages may put anything in `data`, so shapes are checked.

import { words } from "../../core/format.js";

const isList = Array.isArray;

const NOTICES = new Map([
  ["approved", "decision"],
  ["rejected", "decision"],
  ["child_started", "child"],
  ["sleeping", "timer"],
]);

const stageKind = (key) => key.split("/").at(-1).split(".")[0];

const thinker = (key) => stageKind(key).replace("react", "thought").replace("-", " ");

const isPlanStep = (each) => typeof each?.description === "string" && isList(each.dependencies);

/** A hidden step has no type, and a summary has no data. */
export function kindOf({ type, data, stage, summary }) {
  if (!type) return "hidden";
  if (data.kind === "llm") return "model_call";
  if (data.code === "reused_call") return "arguments" in data ? "tool_call" : "tool_result";
  if (type === "thinking") {
    if (data.kind === "model_thinking") return "model_thinking";
    if (isList(data.approaches) && data.pass_number) return "thought";
    if (data.goal && isList(data.steps) && data.steps.every(isPlanStep)) return "plan";
    if (data.verdict && data.lens && isList(data.issues)) return "critique";
    if (data.factors && data.passes) return "complexity";
    if (data.depth && typeof data.score === "number" && "kept" in data) return "node";
    if (data.decision && data.reason) return "review";
    if (stageKind(stage) === "program") return "program";
    if (stageKind(stage) === "sample" && "answer" in data) return "sample";
    if (data.turn && isList(data.tools)) return "turn";
    if (isList(data.tools)) return "agent_turn";
    if (stageKind(stage).startsWith("cascade-") && data.model) return "ballot";
  }
  if (type === "notice" && data.id && NOTICES.has(data.code)) return NOTICES.get(data.code);
  if (type === "synthesis" && summary === "The agent replied.") return "agent_reply";
  if (type === "program_step") return "program";
  if (type === "consensus" && isList(data.participants)) return "consensus";
  return ["tool_call", "tool_result", "synthesis", "notice", "plan_status"].includes(type)
    ? type
    : "other";
}

/** How the work was done, rather than what was thought. A call that failed is worth seeing. */
export function isMechanics(step) {
  const kind = kindOf(step);
  return kind === "plan_status" || (kind === "model_call" && !step.data.error_code);
}

export function titleOf(step) {
  const { data, type, stage } = step;
  switch (kindOf(step)) {
    case "hidden":
      return "Hidden step";
    case "thought":
      return `Thought, pass ${data.pass_number}`;
    case "plan":
      return data.revision ? `Plan, revision ${data.revision}` : "Plan";
    case "critique":
      return `Critique of ${data.lens}`;
    case "node":
      return `Thought at depth ${data.depth}`;
    case "model_call":
      return data.status ? "Model reply" : "Model call";
    case "model_thinking":
      return "The model's own thinking";
    case "tool_call":
      return data.tool ? "Tool call" : "Call";
    case "tool_result":
      return data.tool ? "Tool result" : "Result";
    case "agent_turn":
      return "The agent's turn";
    case "agent_reply":
      return "The agent's reply";
    case "decision":
      return words(data.code);
    case "child":
      return "Child job";
    case "timer":
      return "Timer";
    case "synthesis":
      return "Answer";
    default:
      return words(type === "thinking" ? thinker(stage) : type);
  }
}
