// What a person changed in a tool's arguments, and why.

import { at, h } from "../../core/dom.js";

/** Null if nothing differs. */
export function edits(before, after) {
  const written = (values, name) => Object.hasOwn(values, name) && JSON.stringify(values[name]);
  const lines = Object.keys({ ...before, ...after }).flatMap((name) => {
    const [was, is] = [written(before, name), written(after, name)];
    const from = was ? h("del", was) : h("i", "not given");
    const to = is ? h("ins", is) : h("i", "removed");
    return was === is ? [] : h("li", h("b", name), " ", from, " → ", to);
  });
  return lines.length ? h("ul.edits", lines) : null;
}

export function remark(label, text) {
  return text && h("p.prose", h("b", `${label}: `), h("span", at({ dir: "auto" }), text));
}
