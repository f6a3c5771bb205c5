// The list of jobs. Its filters are the API's, and are kept in the address.

import { get, offered } from "../core/api.js";
import { at, fill, h } from "../core/dom.js";
import { NONE, ago, clip, elapsed, moment, shortId, usd, words } from "../core/format.js";
import { note, to, toJob } from "../core/routes.js";
import { session } from "../core/session.js";
import { button, select } from "../parts/controls.js";
import { confidence, heading, jobStatus, row, table } from "../parts/marks.js";
import { empty, failure, loading, toast } from "../parts/states.js";

const STATUSES = ["queued", "running", "waiting", "completed", "failed", "cancelled"];
const COLUMNS = ["Query", "Status", "Mode", "Confidence", "Cost", "Time", "Submitted"];
const AGES = { "": "Any time", 1: "Last hour", 24: "Last day", 168: "Last week" };
const REFRESH_MS = 5000;

export async function jobsPage({ params, signal }) {
  const { modes, models } = await offered(signal);
  const list = h(".card.flush", loading());
  let shown = [];
  let latest = 0;
  let isPaged = false;

  async function load({ cursor, quietly } = {}) {
    const turn = ++latest;
    const { hours, ...filters } = params;
    const since = hours > 0 && hours in AGES && new Date(Date.now() - hours * 3_600_000).toISOString();
    try {
      const asked = { ...filters, created_after: since };
      let page = { data: [], next_cursor: cursor };
      // A search looks through only so many jobs at a time, so a page may be empty and not the last.
      do page = await get("jobs", { params: { ...asked, cursor: page.next_cursor }, signal });
      while (!page.data.length && page.next_cursor && turn === latest);
      if (turn !== latest) return;
      const known = cursor ? shown : [];
      shown = [...known, ...page.data];
      isPaged = Boolean(cursor);
      const more = page.next_cursor && button("Show more", () => load({ cursor: page.next_cursor }));
      const rows = table(".jobs", COLUMNS, shown.map(jobRow));
      fill(list, shown.length ? [rows, more && h("footer", more)] : nothing(params));
      if (cursor) list.querySelectorAll("tbody a")[known.length]?.focus();
    } catch (error) {
      if (turn !== latest || signal.aborted || quietly) return;
      if (cursor) toast(error.message);
      else fill(list, failure(error, () => load()));
    }
  }

  let typing;
  function oninput({ target }) {
    params[target.name] = target.value.trim();
    note(to("jobs", params));
    clearTimeout(typing);
    typing = setTimeout(load, target.name === "search" ? 250 : 0);
  }

  const timer = setInterval(() => {
    const isInUse = isPaged || list.contains(document.activeElement) || !getSelection().isCollapsed;
    if (!document.hidden && !isInUse) load({ quietly: true });
  }, REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  load();

  const choice = (name, all, choices) =>
    select(name, [["", all], ...choices], params[name], words(name));
  // The address may name one that is no longer offered.
  const including = (names, chosen) => [...new Set([...names, chosen].filter(Boolean))];
  const placeholder = "Search queries and IDs";
  const search = { type: "search", name: "search", "aria-label": "Search", maxlength: 500 };
  const filters = h(
    ".filters",
    at({ role: "search", oninput }),
    h("input", at({ ...search, placeholder, value: params.search })),
    choice("status", "Any status", STATUSES.map((status) => [status, words(status)])),
    choice("mode", "Any mode", including(modes, params.mode)),
    choice("model", "Any model", including(models, params.model)),
    select("hours", Object.entries(AGES), params.hours ?? "", "Submitted"),
  );
  const subtitle = params.root_id ? `The family of ${shortId(params.root_id)}` : "Newest first";
  const create = session.canAct && h("a.button.primary", at({ href: to("try") }), "New job");
  return { title: "Jobs", view: h(".stack", heading("Jobs", subtitle, create), filters, list) };
}

function jobRow(job) {
  const query = job.pruned_at ? h("i", "Pruned") : clip(job.query, 200);
  const labels = [job.model, job.task_id, job.parent_id && `from ${shortId(job.parent_id)}`];
  return row(
    [
      h("a", at({ href: toJob(job.id), dir: "auto" }), query),
      h("small", h("code", shortId(job.id)), labels.map((label) => label && ` · ${label}`)),
    ],
    jobStatus(job),
    job.mode,
    confidence(job.result?.confidence) ?? h("span.none", NONE),
    usd(job.metrics.total_cost_usd),
    elapsed(job),
    h("time", at({ datetime: job.created_at, title: moment(job.created_at) }), ago(job.created_at)),
  );
}

function nothing(params) {
  const link = (path, label) => h("a.button", at({ href: to(path) }), label);
  if (Object.values(params).some(Boolean)) {
    return empty("No job matches", "Try other words or fewer filters.", link("jobs", "Clear filters"));
  }
  const advice = "Jobs appear here as soon as they are submitted.";
  return empty("No jobs yet", advice, session.canAct && link("try", "Try a query"));
}
