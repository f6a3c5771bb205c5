// All that waits for a person, oldest first.

import { get } from "../core/api.js";
import { every } from "../core/clock.js";
import { at, h, region } from "../core/dom.js";
import { ago, clip, count, moment, shortId } from "../core/format.js";
import { to, toJob } from "../core/routes.js";
import { waitCards } from "../job/waits/waits.js";
import { button } from "../parts/controls.js";
import { showCount } from "../parts/count.js";
import { heading } from "../parts/marks.js";
import { empty } from "../parts/states.js";

const REFRESH_SECONDS = 5;
const A_PAGE = 50;
const MOST_SHOWN = 500;

export async function inboxPage({ signal }) {
  const cards = waitCards({ about, onDecided: refresh });
  const [state, ending] = ["span", ".stack"].map(region);
  let limit = A_PAGE;
  let latest = 0;

  async function load() {
    const turn = ++latest;
    const { data, total, next_cursor } = await get("waits", { params: { limit }, signal });
    if (turn !== latest) return;
    cards.draw(data);
    showCount(total);
    say(total ? `${count(total)} waiting, oldest first` : "Nothing is waiting");
    const isEmpty = !cards.view.children.length;
    ending.draw([isEmpty, Boolean(next_cursor), limit < MOST_SHOWN], () =>
      isEmpty ? nothing() : next_cursor && more(),
    );
  }

  function refresh() {
    return load().catch(() => say("Reconnecting. This list may be out of date."));
  }

  function more() {
    if (limit >= MOST_SHOWN) return h("p.muted", "More appear as these are decided.");
    function extend() {
      limit += A_PAGE;
      refresh();
    }
    return h(".buttons", button("Show more", extend));
  }

  const say = (text) => state.draw(text, () => text);
  state.view.role = "status";
  await load();
  every(REFRESH_SECONDS, signal, refresh);
  const others = h("a", at({ href: to("jobs", { status: "waiting" }) }), "all waiting jobs");
  const rest = h("p.muted", "A job that waits for money is not listed here. See ", others, ".");
  const view = h(".stack.narrow", heading("Inbox", state.view), cards.view, ending.view, rest);
  return { title: "Inbox", view };
}

function about({ request_id, query, mode, user, created_at }) {
  const link = at({ href: toJob(request_id), dir: "auto" });
  const since = h("time", at({ datetime: created_at, title: moment(created_at) }), ago(created_at));
  return h(
    "p.about",
    h("a", link, clip(query.trim(), 200) || shortId(request_id)),
    h("small", mode, user && ` · for ${user}`, " · ", since),
  );
}

function nothing() {
  const advice = "Approvals, questions and unknown outcomes appear here.";
  return h(".card", empty("Nothing needs a person", advice));
}
