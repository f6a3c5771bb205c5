// The list of jobs. Its filters are the API's, and are kept in the address.

import { get, offered } from "../core/api.js";
import { every } from "../core/clock.js";
import { at, fill, h, region } from "../core/dom.js";
import { shortId } from "../core/format.js";
import { placeInList } from "../core/places.js";
import { note, to } from "../core/routes.js";
import { session } from "../core/session.js";
import { button } from "../parts/controls.js";
import { filterFields, search } from "../parts/filters.js";
import { heading } from "../parts/marks.js";
import { jobRows } from "../parts/rows.js";
import { empty, failure, loading, toast } from "../parts/states.js";

const REFRESH_SECONDS = 5;
const OUT_OF_DATE = "Reconnecting. This list may be out of date.";

export async function jobsPage({ params, signal }) {
  const { modes, models } = await offered(signal);
  const [rows, list, state] = [jobRows(), region(".card.flush"), region("span")];
  const footer = h("footer", button("Show more", more));
  const address = () => to("jobs", params);
  const left = placeInList(address, signal, () => ({ found, top: scrollY, id: rows.focused() }));
  let found = left?.found;
  let latest = 0;
  let underWay = 0;

  /** Shows what `read` gives, unless a later read has begun. */
  async function load(read, onError) {
    const turn = ++latest;
    const isWanted = () => turn === latest && !signal.aborted;
    underWay++;
    try {
      const page = await read((cursor, least = 1) => search(params, cursor, least, signal, isWanted));
      if (isWanted()) draw(page);
    } catch (error) {
      if (isWanted()) onError(error);
    } finally {
      underWay--;
    }
  }

  function draw(page) {
    found = page;
    rows.draw(page.data);
    footer.hidden = !page.next_cursor;
    const hasRows = page.data.length > 0;
    list.draw(hasRows || params, () => (hasRows ? [rows.view, footer] : nothing(params)));
    say(params.root_id ? `The family of ${shortId(params.root_id)}` : "Newest first");
  }

  function start() {
    found = null;
    const fail = (error) => list.draw([error.message], () => failure(error, start));
    return load((read) => read(), fail);
  }

  async function more() {
    if (!found) return;
    const { data: known, next_cursor } = found;
    const extended = (page) => ({ ...page, data: [...known, ...page.data] });
    await load((read) => read(next_cursor).then(extended), (error) => toast(error.message));
    rows.focus(found?.data[known.length]?.id);
  }

  /** New jobs would push away the rows of a reader who has scrolled, so they wait for the top. */
  function refresh() {
    if (underWay) return;
    if (!found) return start();
    const [first, ...rest] = found.data;
    async function inPlace(read) {
      const job = await get(`jobs/${first.id}`, { signal });
      const page = await read(first.id, rest.length);
      return { ...page, data: [job, ...page.data] };
    }
    const isScrolled = first && list.view.getBoundingClientRect().top < 0;
    const fromTop = (read) => read(null, found.data.length);
    return load(isScrolled ? inPlace : fromTop, () => say(OUT_OF_DATE));
  }

  function shown() {
    if (!found) return start();
    scrollTo(0, left.top);
    rows.focus(left.id, { preventScroll: true });
    refresh();
  }

  const say = (text) => state.draw(text, () => text);
  say("Newest first");
  if (found) draw(found);
  else fill(list.view, loading());
  every(REFRESH_SECONDS, signal, refresh);

  let typing;
  function oninput({ target }) {
    params[target.name] = target.value.trim();
    note(address());
    clearTimeout(typing);
    typing = setTimeout(start, target.name === "search" ? 250 : 0);
  }

  const create = session.canAct && h("a.button.primary", at({ href: to("try") }), "New job");
  const filters = h(".filters", at({ role: "search", oninput }), filterFields(params, modes, models));
  const view = h(".stack", heading("Jobs", state.view, create), filters, list.view);
  return { title: "Jobs", view, shown };
}

function nothing(params) {
  const link = (path, label) => h("a.button", at({ href: to(path) }), label);
  if (Object.values(params).some(Boolean)) {
    return empty("No job matches", "Try other words or fewer filters.", link("jobs", "Clear filters"));
  }
  const advice = "Jobs appear here as soon as they are submitted.";
  return empty("No jobs yet", advice, session.canAct && link("try", "Try a query"));
}
