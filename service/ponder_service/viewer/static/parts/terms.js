// The fields that every new job has.

import { at, h } from "../core/dom.js";
import { check, dollars, field, readDollars, select } from "./controls.js";
import { drafted } from "./drafts.js";

export function queryField() {
  const placeholder = "What should Ponder think about?";
  const box = at({ name: "query", rows: 4, required: true, autofocus: true, dir: "auto" });
  return drafted(field("Query", h("textarea", box, at({ placeholder }))));
}

export function termsFields(models, tools) {
  const box = ({ name, description, approval }) =>
    check([h("code", at({ title: description }), name), approval && h("small", "needs approval")], {
      name: `tool:${name}`,
    });
  const budget = field("Budget in dollars", dollars("budget"));
  return {
    view: [
      drafted(h(".fields", field("Model", select("model", models)), budget)),
      tools.length > 0 && drafted(h("fieldset", h("legend", "Tools"), h(".checks", tools.map(box)))),
    ],
    read: (fields) => ({
      model: fields.model,
      budget_usd: readDollars(fields.budget),
      tools: tools.map((tool) => tool.name).filter((name) => fields[`tool:${name}`]),
    }),
  };
}
