// One step of a chain.

import { at, h } from "../../core/dom.js";
import { count, percent, shortId, usd, words } from "../../core/format.js";
import { toJob } from "../../core/routes.js";
import { attachments } from "../../parts/attachments.js";
import { markdown } from "../../parts/markdown.js";
import { bullets, code, confidence, fold, pill, prose, stance, stepLink, tag } from "../../parts/marks.js";
import { edits, remark } from "./edits.js";
import { isMechanics, kindOf, titleOf } from "./kinds.js";

const FINDINGS = ["approaches", "constraints", "assumptions", "uncertainties", "key_insights"];

/** Each kind gives the `marks` beside its title, and its `body`. */
const KINDS = {
  thought: ({ content, data }) => ({
    body: [
      prose(content),
      data.primary_approach && h("p.favoured", h("b", "Favours "), data.primary_approach),
      h(
        ".findings",
        FINDINGS.map((name) => listed(words(name), data[name])),
        listed("Recommended tools", data.recommended_tools?.map((name) => h("code", name))),
      ),
    ],
  }),
  plan: ({ data }) => ({
    body: [
      h("p.prose", data.goal),
      h("ul.plan", data.steps.map(planLine)),
      data.rationale && h("p.muted", data.rationale),
      h(".findings", listed("Alternatives", data.alternative_plans)),
    ],
  }),
  critique: ({ data }) => ({
    marks: pill(data.verdict),
    body: data.issues.length > 0 && bullets(data.issues),
  }),
  complexity: ({ content, data }) => ({
    body: [prose(content), h(".factors", Object.entries(data.factors).map(factor))],
  }),
  review: ({ content, data }) => ({ marks: pill(data.decision), body: prose(content) }),
  node: ({ content, data }) => ({ marks: pill(data.kept ? "kept" : "pruned"), body: prose(content) }),
  program: ({ content }) => ({ body: code(content) }),
  sample: ({ content, data }) => ({
    body: [prose(content), answers(data)],
  }),
  turn: ({ content, data }) => ({ marks: tag(`turn ${data.turn}`), body: prose(content) }),
  agent_turn: ({ content, data }) => ({
    marks: data.tools.map((name) => h("code", name)),
    body: prose(content),
  }),
  agent_reply: ({ content }) => ({ body: markdown(content) }),
  ballot: ({ content, data }) => ({
    marks: h("code", data.model),
    body: [content !== data.answer && prose(content), answers(data)],
  }),
  decision: ({ content, data, sources }, _jobId, steps) => ({
    body: [prose(content), changes(data, steps[sources[0] - 1]), remark("Reason", data.reason)],
  }),
  child: ({ data }) => ({ marks: h("a", at({ href: toJob(data.id) }), shortId(data.id)) }),
  timer: ({ content }) => ({ body: prose(content) }),
  consensus: ({ content, data }, jobId) => ({
    body: [prose(content), h("ul.plan", data.participants.map((each) => agentLine(each, jobId)))],
  }),
  tool_call: ({ content, data }) => ({
    marks: data.tool && h("code", data.tool),
    body: data.tool ? code(compact(data.arguments)) : prose(content),
  }),
  tool_result: ({ content, data }, jobId) => ({
    marks: [data.tool && h("code", data.tool), data.error_code && pill("failed", data.error_code)],
    body: [data.tool ? code(content) : prose(content), attachments(data.attachments, jobId)],
  }),
  model_call: ({ content, data }) => ({
    marks: [h("code", data.model), data.error_code && pill("failed", data.error_code)],
    body: data.error_code && prose(content),
  }),
  model_thinking: ({ content, data }) => ({ marks: h("code", data.model), body: prose(content) }),
  notice: ({ content, data }) => ({ marks: data.code && tag(data.code), body: prose(content) }),
  plan_status: ({ content }) => ({ marks: h("span.muted", content) }),
  synthesis: ({ content }) => ({ body: markdown(content) }),
  other: ({ content, data }) => ({
    body: [prose(content), Object.keys(data).length > 0 && fold("Data", () => code(data))],
  }),
  hidden: () => ({ marks: h("span.muted", "Only an admin's key may see it.") }),
};

/** A `label` says who took the step, and `steps` are those of its chain. */
export function stepView(step, jobId, { label, steps = [] } = {}) {
  const kind = kindOf(step);
  const { marks, body } = describe(kind, step, jobId, steps);
  const { number, data = {}, sources = [], tokens, cost_usd, stage } = step;
  const header = h(
    "header",
    h("h3", titleOf(step)),
    label && tag(label),
    marks,
    confidence(data.confidence, data.confidence_derived),
    step.visibility === "summary" && tag("restricted"),
    step.visibility === "hidden" && step.type && tag("hidden from others"),
    data.code === "reused_call" && tag("reused"),
    h("span.spacer"),
    tokens > 0 && h("small", `${count(tokens)} tokens`),
    stage && cost_usd !== 0 && h("small", cost_usd == null ? "cost unknown" : usd(cost_usd)),
    sources.length > 0 && h("small.sources", "from", sources.map((n) => stepLink(jobId, n))),
    stage && h("small.stage", stage),
  );
  return h(
    isMechanics(step) ? "article.step.mechanics" : "article.step",
    at({ "data-kind": kind, tabindex: -1 }),
    h("a.number", at({ href: toJob(jobId, number), tabindex: -1 }), number),
    h(".step-body", header, body),
  );
}

function describe(kind, step, jobId, steps) {
  try {
    return KINDS[kind](step, jobId, steps);
  } catch {
    // A user's step may look like one of ours and still differ within.
    return KINDS.other(step);
  }
}

const answers = ({ answer }) => h("p.favoured.prose", h("b", "Answers "), answer);
const listed = (title, items) => items?.length > 0 && h("div", h("h4", title), bullets(items));
const compact = (value) => (JSON.stringify(value).length < 80 ? JSON.stringify(value) : value);

function changes({ edited_arguments: edited }, asking) {
  const proposed = asking?.data?.arguments;
  return edited && (proposed ? edits(proposed, edited) : code(edited));
}

function factor([name, share]) {
  return h("span", words(name), " ", h("b", share.toFixed(2)));
}

function planLine({ id, description, tool, dependencies }) {
  const after = dependencies.length > 0 && h("small", ` after ${dependencies.join(", ")}`);
  return h("li", h("b", id), h("span", description, " ", tool && h("code", tool), after));
}

function agentLine({ agent, answer, agrees, confidence: share, step_number }, jobId) {
  const about = [stance(agrees), " ", h("small", percent(share)), " ", stepLink(jobId, step_number)];
  return h("li", h("b", `Agent ${agent}`), h("span", answer, " ", about));
}
