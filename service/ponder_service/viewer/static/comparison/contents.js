// What each stage of a job recorded, and the fields in which two jobs' records differ.

import { words } from "../core/format.js";
import { isMechanics, titleOf } from "../job/steps/kinds.js";

// These say where a step is in its chain, which one more step or retry before it changes.
const PLACES = /^((\w+_)?step_numbers?|citations)$/;

/** By key, from a job's evidence: each stage with its `steps` and its models' `replies`. */
export function contentsOf({ job, steps, calls }) {
  const byStage = (items) => Map.groupBy(items, (item) => item.stage);
  const told = byStage(steps.filter((step) => step.type && !isMechanics(step)));
  const replied = byStage(calls.filter((call) => call.kind === "llm" && call.status === "settled"));
  const isAnyHidden = steps.some((step) => !step.type);
  const contents = (stage) => {
    const own = told.get(stage.key) ?? [];
    const replies = (replied.get(stage.key) ?? []).map((call) => call.reply);
    // A hidden step does not say whose it is, and a summary has no data.
    const isWithheld = (step) => step.visibility === "summary" && step.content === step.summary;
    const isPartial = isAnyHidden || own.some(isWithheld) || (!own.length && replies.includes(null));
    return { ...stage, steps: own, replies, isPartial };
  };
  return new Map(job.stages.map((stage) => [stage.key, contents(stage)]));
}

/** Each has a `name`, and its `texts` on both sides. */
export function changesBetween(sides) {
  const inSteps = differing(sides.map(stepFields));
  // A stage that was reused has its steps, and not its calls.
  const lacksReplies = sides.some((side) => side.reused || side.replies.includes(null));
  if (inSteps.length || lacksReplies) return inSteps;
  // A user's stage may return a model's reply and put it in no step.
  const field = (reply, n) => [`Model reply ${n + 1}`, reply];
  return differing(sides.map((side) => side.replies.map(field)));
}

function differing(sides) {
  const fields = sides.map((pairs) => new Map(pairs));
  const names = new Set(fields.flatMap((each) => [...each.keys()]));
  const textsOf = (name) => fields.map((each) => each.get(name) ?? "");
  const changes = [...names].map((name) => ({ name, texts: textsOf(name) }));
  // A step's text is often in its data too.
  const distinct = Map.groupBy(changes, ({ name, texts }) =>
    JSON.stringify(texts.every((text) => text.includes(" ")) ? texts : name),
  );
  return [...distinct.values()].map(([first]) => first).filter(({ texts }) => texts[0] !== texts[1]);
}

function stepFields({ status, steps }) {
  const titled = [...Map.groupBy(steps, titleOf)].flatMap(([title, alike]) =>
    alike.map((step, n) => [n ? `${title} (${n + 1})` : title, step]),
  );
  const fields = ([title, { content, data }]) => [[title, content], ...leaves(title, data)];
  return [["Status", status], ...titled.flatMap(fields)];
}

function leaves(name, value) {
  const isNested = (each) => typeof each === "object" && each !== null && !JSON.isRawJSON?.(each);
  const text = (each) => (typeof each === "string" ? each : JSON.stringify(each));
  if (!isNested(value)) return [[name, text(value)]];
  const isList = Array.isArray(value);
  if (isList && !value.some(isNested)) return [[name, value.map(text).join("\n")]];
  return Object.entries(value)
    .filter(([key]) => !PLACES.test(key))
    .flatMap(([key, each]) => leaves(`${name} › ${isList ? Number(key) + 1 : words(key)}`, each));
}
