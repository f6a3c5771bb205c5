// Spend by model, user or mode, dearest first. Each name leads to the report on it alone.

import { get } from "../core/api.js";
import { at, fill, h } from "../core/dom.js";
import { count, usd, words } from "../core/format.js";
import { note, to } from "../core/routes.js";
import { button, segments } from "../parts/controls.js";
import { failure, loading } from "../parts/states.js";
import { link, sheet } from "./frame.js";
import { byModel, dearestFirst, settled, spendOf } from "./spend.js";

export const DIMENSIONS = ["model", "user", "mode"];

const COLUMNS = ["Calls", "Tokens", "Settled", "Held", "Unpriced calls"];
const NAMELESS = { model: "Tools", user: "No user" };
const ROWS_AT_ONCE = 25;

export const dimensionOf = (params) => DIMENSIONS.find((name) => name === params.by) ?? "model";

/** `usage` is the reply to `asked`, grouped as the address says. */
export function breakdown(usage, asked, params, signal) {
  const body = h("div");
  const known = { [dimensionOf(params)]: usage.groups, model: byModel(usage.days) };

  async function show(by) {
    if (!known[by]) fill(body, loading());
    try {
      known[by] ??= (await get("usage", { params: { ...asked, group_by: by }, signal })).groups;
      if (by === dimensionOf(params)) fill(body, ranking(known[by], by, params));
    } catch (error) {
      if (by === dimensionOf(params)) fill(body, failure(error, () => show(by)));
    }
  }

  function choose(by) {
    note(to("usage", Object.assign(params, { by })));
    show(by);
  }

  show(dimensionOf(params));
  const choices = DIMENSIONS.map((name) => [name, words(name)]);
  const choice = segments("Spend by", choices, dimensionOf(params), choose);
  return h("section.card.flush", h("header", h("h2", "Spend by"), choice), body);
}

function ranking(groups, by, params) {
  const ranked = groups.toSorted(dearestFirst);
  const list = h("div");
  const name = ({ [by]: value }) =>
    value == null ? h("i", NAMELESS[by]) : link("usage", { ...params, [by]: value }, value);

  /** The rows always add up to the total, however many are shown. */
  function draw(found, most) {
    const rest = found.slice(most);
    const rows = [
      ...found.slice(0, most).map((group) => cells(name(group), group)),
      ...(rest.length ? [cells(h("i", `${count(rest.length)} more`), spendOf(rest))] : []),
      cells(h("b", found === ranked ? "Total" : `${count(found.length)} found`), spendOf(found)),
    ];
    const more = () => {
      draw(found, most + ROWS_AT_ONCE);
      list.querySelectorAll("tbody tr")[most].querySelector("a")?.focus();
    };
    const footer = rest.length > 0 && h("footer", button("Show more", more));
    fill(list, sheet([words(by), ...COLUMNS], rows), footer);
  }

  function oninput({ target }) {
    const wanted = target.value.trim().toLowerCase();
    const matches = (group) => group[by]?.toLowerCase().includes(wanted);
    draw(wanted ? ranked.filter(matches) : ranked, ROWS_AT_ONCE);
  }

  draw(ranked, ROWS_AT_ONCE);
  const label = `Find a ${by}`;
  const search = h("input", at({ type: "search", "aria-label": label, placeholder: label, oninput }));
  return [ranked.length > ROWS_AT_ONCE && h(".finder", search), list];
}

function cells(name, spend) {
  const { calls, tokens, held_usd, unpriced_calls } = spend;
  return [name, count(calls), count(tokens), settled(spend), usd(held_usd), count(unpriced_calls)];
}
