// Chooses the page for the address. Each page gets a signal that aborts when it is left.

import { get } from "./core/api.js";
import { every } from "./core/clock.js";
import { fill } from "./core/dom.js";
import { ignoreRepeats } from "./core/gestures.js";
import { here } from "./core/routes.js";
import { session } from "./core/session.js";
import { comparePage } from "./pages/compare.js";
import { evalsPage } from "./pages/evals.js";
import { inboxPage } from "./pages/inbox.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { routesPage } from "./pages/routes.js";
import { signInPage } from "./pages/sign-in.js";
import { tryPage } from "./pages/try.js";
import { usagePage } from "./pages/usage.js";
import { drawBar } from "./parts/bar.js";
import { recount } from "./parts/count.js";
import { empty, failure, loading } from "./parts/states.js";

const PAGES = [
  [/^(?:jobs)?$/, jobsPage],
  [/^jobs\/([\w-]+)$/, jobPage],
  [/^jobs\/([\w-]+)\/compare$/, comparePage],
  [/^inbox$/, inboxPage],
  [/^usage$/, usagePage],
  [/^usage\/evals$/, evalsPage],
  [/^usage\/routes$/, routesPage],
  [/^try(?:\/(agents))?$/, tryPage],
];
const RECOUNT_SECONDS = 10;

const main = document.getElementById("page");
let visit = null;

async function build(path, params, signal) {
  if (!session.key) return signInPage();
  session.holder ??= await get("key", { signal });
  drawBar();
  recount();
  for (const [pattern, page] of PAGES) {
    const match = path.match(pattern);
    if (match) return page({ id: match[1], params, signal });
  }
  return { title: "Not found", view: empty("There is no such page", "Check the address.") };
}

async function show() {
  const { path, params } = here();
  const isFirst = !visit;
  visit?.controller.abort();
  const controller = new AbortController();
  const current = (visit = { path, controller });
  document.title = "Ponder";
  drawBar();
  fill(main, loading());
  try {
    const page = await build(path, params, controller.signal);
    if (controller.signal.aborted) return;
    document.title = `${page.title} · Ponder`;
    fill(main, page.view);
    scrollTo(0, 0);
    if (!isFirst) main.focus({ preventScroll: true });
    main.querySelector("[autofocus]")?.focus();
    current.move = page.move;
    page.move?.(params);
    page.shown?.();
  } catch (error) {
    if (!controller.signal.aborted) fill(main, failure(error, show));
  }
}

function navigate() {
  const { path, params } = here();
  if (visit.move && path === visit.path) visit.move(params);
  else show();
}

addEventListener("hashchange", navigate);
session.addEventListener("change", show);
// A link to the present address raises no `hashchange`, yet the reader may have scrolled away.
addEventListener("click", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey);
  if (isPlain && event.target.closest("a")?.href === location.href) navigate();
});
history.scrollRestoration = "manual";
ignoreRepeats();
every(RECOUNT_SECONDS, undefined, recount);
show();
