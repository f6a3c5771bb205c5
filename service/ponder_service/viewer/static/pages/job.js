// One job, live.

import { get } from "../core/api.js";
import { every } from "../core/clock.js";
import { at, h, region } from "../core/dom.js";
import { clip, elapsed, shortId } from "../core/format.js";
import { actions } from "../job/actions.js";
import { childrenPanel } from "../job/children.js";
import { feedbackPanel } from "../job/feedback.js";
import { modeCard } from "../job/modes.js";
import { answerCard, toolFailures, troubles } from "../job/outcome.js";
import { picturesPanel } from "../job/pictures.js";
import { chainPanel } from "../job/steps/chain.js";
import { crumbs, question, raw, standing, titleOfJob, totals } from "../job/summary.js";
import { timelinePanel } from "../job/timeline.js";
import { fundsPanel } from "../job/waits/funds.js";
import { waitsPanel } from "../job/waits/waits.js";
import { Watch } from "../job/watch.js";
import { banner } from "../parts/states.js";

const CHECK_SECONDS = 5;
const PANELS = [
  ...[waitsPanel, fundsPanel, childrenPanel, feedbackPanel],
  ...[timelinePanel, picturesPanel, chainPanel],
];

export async function jobPage({ id, signal }) {
  const watch = new Watch(await get(`jobs/${id}`, { signal }), signal, draw);
  const [state, buttons, numbers] = [".standing", ".buttons", ".card.flush"].map(region);
  const [alerts, answer, record] = [".stack", ".stack", ".card.record"].map(region);
  const panels = PANELS.map((make) => make(watch));
  const [waits, funds, children, ratings, timeline, pictures, chain] = panels;
  state.view.role = "status";

  function draw() {
    const { job, draft, trouble } = watch;
    const phase = [job.status, job.waiting_for, job.run, job.pruned_at];
    state.draw(phase, () => standing(job));
    buttons.draw(phase, () => actions(watch));
    numbers.draw([job.metrics, job.budget_usd, elapsed(job)], () => totals(job));
    const results = watch.ofKind("tool_result");
    const causes = [job.error, job.waits, job.missing, trouble?.message, results.length];
    alerts.draw([phase, causes], () => [lost(trouble), troubles(job), toolFailures(id, results)]);
    answer.draw([phase, !job.result && draft], () => [answerCard(job, draft), modeCard(job)]);
    record.draw(Boolean(job.result), () => raw(job));
    for (const panel of panels) panel.draw();
  }

  every(1, signal, () => watch.job.finished_at || draw());
  every(CHECK_SECONDS, signal, () => watch.check());
  const { job } = watch;
  chain.view.hidden = Boolean(job.pruned_at);
  draw();
  watch.follow();

  const view = h(
    ".stack",
    h(".heading", crumbs(h("code", at({ title: job.id }), shortId(job.id))), buttons.view),
    h(".question", question(job), state.view),
    // Alerts come and go, and so stand below the buttons that decide.
    waits.view,
    alerts.view,
    funds.view,
    numbers.view,
    h(
      ".job",
      h(".stack.findings-column", answer.view, ratings.view, children.view, pictures.view),
      h("aside.stack", timeline.view, record.view),
      chain.view,
    ),
  );
  const move = ({ step }) => step && chain.reveal(Number(step));
  return { title: clip(titleOfJob(job), 60), view, move };
}

function lost(trouble) {
  if (!trouble) return null;
  if (trouble.isLasting) return banner("bad", "The job cannot be followed", h("p", trouble.message));
  return banner("plain", "Reconnecting", h("p", "The job goes on, and this page will catch up."));
}
