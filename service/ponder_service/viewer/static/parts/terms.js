// The fields that every new job has.

import { at, h } from "../core/dom.js";
import { check, dollars, field, select } from "./controls.js";

export function queryField() {
  const onkeydown = ({ key, ctrlKey, metaKey, target }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) target.form.requestSubmit();
  };
  const placeholder = "What should Ponder think about?";
  const box = at({ name: "query", rows: 4, required: true, autofocus: true, dir: "auto" });
  return field("Query", h("textarea", box, at({ placeholder, onkeydown })));
}

export function termsFields(models, tools) {
  const box = ({ name, description, approval }) =>
    check([h("code", at({ title: description }), name), approval && h("small", "needs approval")], {
      name: `tool:${name}`,
    });
  return {
    view: [
      h(".fields", field("Model", select("model", models)), field("Budget in dollars", dollars("budget"))),
      tools.length > 0 && h("fieldset", h("legend", "Tools"), h(".checks", tools.map(box))),
    ],
    read: (fields) => ({
      model: fields.model,
      budget_usd: fields.budget || null,
      tools: tools.map((tool) => tool.name).filter((name) => fields[`tool:${name}`]),
    }),
  };
}
