// Small pieces that mean the same on every page.

import { at, fill, h } from "../core/dom.js";
import { count, json, percent, words } from "../core/format.js";
import { toJob } from "../core/routes.js";

const TONES = new Map(
  Object.entries({
    good: ["completed", "accept", "kept", "settled", "stop"],
    busy: ["running", "in_progress"],
    warn: ["waiting", "revise", "unknown"],
    bad: ["failed"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);
const WAITS = { time: "Sleeping", child: "Awaits a child", operator: "Outcome unknown" };
const LONG_TEXT = 3000;

export const toneOf = (state) => TONES.get(state) ?? "plain";

export function pill(state, label = words(state)) {
  return h("span.pill", at({ "data-tone": toneOf(state) }), label);
}

export function jobStatus({ status, waiting_for }) {
  const need = waiting_for && (WAITS[waiting_for] ?? `Needs ${waiting_for.replace("_", " ")}`);
  return pill(status, need || words(status));
}

export const stance = (agrees) => (agrees ? pill("accept", "Agrees") : pill("revise", "Dissents"));
export const tag = (text) => h("span.tag", text);

export function confidence(share, isDerived) {
  if (typeof share !== "number") return null;
  const title = isDerived ? "Confidence, derived by code: the model stated none" : "Confidence";
  const dial = h("i", at({ "--share": share }));
  return h("span.confidence", at({ title }), dial, percent(share), isDerived && " derived");
}

export function stepLink(jobId, number) {
  return h("a.cite", at({ href: toJob(jobId, number), "aria-label": `Step ${number}` }), number);
}

/** Text of any length. The rest of a long one is laid out only if it is asked for. */
export function prose(text, selector = "p.prose") {
  const view = h(selector, at({ dir: "auto" }), text.slice(0, LONG_TEXT));
  if (text.length > LONG_TEXT) {
    const asks = at({ type: "button", onclick: () => fill(view, text) });
    view.append("… ", h("button.link", asks, `Show all ${count(text.length)} characters`));
  }
  return view;
}

export const code = (value) => prose(typeof value === "string" ? value : json(value), "pre");

export const bullets = (items) => h("ul.bullets", items.map((item) => h("li", item)));

export function caveats(title, items) {
  return items.length > 0 && h(".caveats", h("h4", title), bullets(items));
}

/** A disclosure whose body is made when it is first opened. */
export function fold(summary, make, open = false) {
  const ontoggle = () => view.children.length === 1 && view.append(h(".fold-body", make()));
  const view = h("details", at({ ontoggle, open }), h("summary", summary));
  return view;
}

export function card(title, tools, ...body) {
  return h("section.card", h("header", h("h2", title), tools), body);
}

/** Each figure is a label, a value and perhaps a note. */
export function figures(...all) {
  const figure = ([label, value, note]) =>
    h("div", h("dt", label), h("dd", value, note && h("small", note)));
  return h("dl.figures", all.map(figure));
}

export function heading(title, subtitle, ...tools) {
  return h(".heading", h("div", h("h1", title), h("p.muted", subtitle)), tools);
}

export function table(selector, columns, rows) {
  const head = h("tr", columns.map((name) => h("th", at({ scope: "col" }), name)));
  return h(`table${selector}`, h("thead", head), h("tbody", rows));
}

export const row = (...cells) => h("tr", cells.map((cell) => h("td", cell)));
