// Submits a query in any mode.

import { get, offered, post } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { go, to, toJob } from "../core/routes.js";
import { session } from "../core/session.js";
import { field, form, jsonBox, readJson, readObject, segments, submit } from "../parts/controls.js";
import { drafted } from "../parts/drafts.js";
import { heading } from "../parts/marks.js";
import { empty } from "../parts/states.js";
import { queryField, termsFields } from "../parts/terms.js";
import { agentsView } from "./agents.js";

const MODES = new Map([
  ["deliberate", "Thinks, plans and hears its critics"],
  ["quick", "One thought, a plan and the answer"],
  ["react", "Thinks, uses a tool and looks, in turns"],
  ["tot", "Searches a tree of scored thoughts"],
  ["reflexion", "Tries, is judged and tries again"],
  ["multi-agent", "Several reasoners seek a consensus"],
  ["program", "Writes Python and runs it"],
  ["vote", "Samples until one answer leads"],
  ["cascade", "Cheap models first: give a route or a panel"],
  ["plain", "One call, as a baseline"],
]);
const WAYS = [
  ["try", "A whole job"],
  ["try/agents", "One agent at a time"],
];

export async function tryPage({ id: agents, params, signal }) {
  if (!session.canAct) {
    const advice = "Sign in with a submitter's or an admin's key to start jobs.";
    return { title: "Try", view: h(".card", empty("This key can only read", advice)) };
  }
  const [{ models, modes }, tools] = await Promise.all([offered(signal), get("tools", { signal })]);
  const terms = termsFields(models, tools.data);
  const ways = segments("Way", WAYS, agents ? "try/agents" : "try", (path) => go(to(path)));
  const view = h(
    ".stack.narrow",
    at({ onkeydown: runOnShortcut }),
    heading("Try a query", "It runs as a real job, and counts against the budget.", ways),
    agents ? await agentsView(terms, params, signal) : h(".card", jobForm(terms, modes)),
  );
  return { title: "Try", view };
}

function runOnShortcut(event) {
  const { key, ctrlKey, metaKey, target } = event;
  if (key !== "Enter" || !(ctrlKey || metaKey) || !target.form?.elements.query) return;
  event.preventDefault();
  target.form.requestSubmit();
}

function jobForm(terms, offeredModes) {
  const usual = [...MODES.keys()].filter((mode) => offeredModes.includes(mode));
  const modes = new Set([...usual, ...offeredModes]);
  const choice = (value, place) =>
    h(
      "label.option",
      h("input", at({ type: "radio", name: "mode", value, checked: place === 0 })),
      h("span", h("b", value), h("small", MODES.get(value) ?? "A mode of this deployment")),
    );
  async function send(fields) {
    const { query, mode, options, schema } = fields;
    const job = await post("jobs", {
      ...terms.read(fields),
      query,
      mode,
      options: readObject(options.trim() || "{}", "Options"),
      output_schema: readJson(schema.trim() || "null", "Output schema"),
      stream_answer: true,
    });
    go(toJob(job.id));
  }
  const more = drafted(
    h(
      ".fields.fold-body",
      field("Options", jsonBox("options", "", '{"passes": 2}')),
      field("Output schema", jsonBox("schema", "", '{"type": "object"}')),
    ),
  );
  const open = [...more.querySelectorAll("textarea")].some((box) => box.value);
  return form(
    send,
    queryField(),
    drafted(h("fieldset", h("legend", "Mode"), h(".options", [...modes].map(choice)))),
    terms.view,
    h("details", at({ open }), h("summary", "Options and output schema"), more),
    h(".buttons", submit("Run"), h("small", "or Ctrl + Enter")),
  );
}
