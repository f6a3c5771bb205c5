// The wrong answers of one mode and model in an eval.

import { get } from "../core/api.js";
import { at, fill, h } from "../core/dom.js";
import { clip } from "../core/format.js";
import { toJob } from "../core/routes.js";
import { button } from "../parts/controls.js";
import { card, pill, prose, tag } from "../parts/marks.js";
import { failure, loading } from "../parts/states.js";

const LONGEST_QUESTION = 400;

export function mistakesCard(title, asked, signal) {
  const [list, tail] = [h("ol.mistakes"), h("div")];

  async function load(cursor) {
    fill(tail, loading());
    try {
      const page = await get("eval-mistakes", { params: { ...asked, cursor }, signal });
      const items = page.data.map(mistake);
      list.append(...items);
      fill(
        tail,
        page.next_cursor && button("Show more", () => load(page.next_cursor)),
        !list.children.length && h("p.muted", "There is none."),
      );
      if (cursor) items[0]?.querySelector("a").focus();
    } catch (error) {
      fill(tail, failure(error, () => load(cursor)));
    }
  }

  load();
  const view = card("Wrong answers", h("small", title), list, tail);
  view.tabIndex = -1;
  return view;
}

function mistake({ request_id, query, expected, answer, error_code, judge_model }) {
  const question = clip(query.trim(), LONGEST_QUESTION) || "A job with no text";
  const wanted = expected && accepted(expected);
  const given = answer == null ? pill("failed", `None: ${error_code ?? "cancelled"}`) : prose(answer);
  return h(
    "li",
    h("a", at({ href: toJob(request_id), dir: "auto" }), question),
    h(
      "dl",
      wanted && [h("dt", "Expected"), h("dd", prose(wanted))],
      [h("dt", "Answer"), h("dd", given)],
      judge_model && [h("dt", "Mark"), h("dd", tag("model-labelled"), ` by ${judge_model}`)],
    ),
  );
}

/** A long list was cut short when it was stored, and is then no longer JSON. */
function accepted(text) {
  try {
    return JSON.parse(text).join(" or ");
  } catch {
    return text;
  }
}
