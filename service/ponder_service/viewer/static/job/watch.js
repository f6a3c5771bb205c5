// Keeps a copy of one job up to date from its feed.

import { get } from "../core/api.js";
import { follow, pause } from "../core/feed.js";
import { kindOf } from "./steps/kinds.js";

// Each read counts against the tenant's rate limit.
const SECONDS_BETWEEN_READS = 1;

export class Watch {
  /** In order and with no gaps, so step N is at N − 1. */
  steps = [];
  /** By stage: the number of its `first` step, and its `cost`, which is null if unknown. */
  stages = new Map();
  /** The answer so far, for a job that streams it. */
  draft = "";
  trouble = null;
  /** Counts the copies of the job, so that what is read beside it can be read again. */
  reads = 1;

  #kinds = new Map();
  #after = 0;
  #following = false;
  #reading = false;
  #stale = false;
  #frame = 0;

  constructor(job, signal, draw) {
    Object.assign(this, { job, signal, draw });
  }

  ofKind(kind) {
    return this.#kinds.get(kind) ?? [];
  }

  /** Take a newer copy of the job. One that was resumed has a feed to follow again. */
  update(job) {
    const isResumed = job.run > this.job.run;
    this.job = job;
    this.reads++;
    this.#changed();
    if (!job.finished_at || isResumed || this.#isBehind) this.follow();
  }

  /** A failed job's feed has closed, and some changes, such as a new budget, raise no event. */
  check() {
    const isOver = ["completed", "cancelled"].includes(this.job.status) && !this.#isBehind;
    if (!isOver && !this.trouble?.isLasting) this.refresh();
  }

  get #isBehind() {
    return this.steps.length < this.job.metrics.total_steps;
  }

  async follow() {
    if (this.#following) return;
    this.#following = true;
    await follow(this.job.id, {
      after: this.#after,
      signal: this.signal,
      onEvents: (events) => this.#take(events),
      onTrouble: (error) => {
        this.trouble = error;
        this.#changed();
      },
    });
    this.#following = false;
    // The job may have been resumed just as its feed ended.
    if (!this.job.finished_at && !this.trouble) this.refresh();
  }

  /** Events carry neither stages, waits nor totals, so the job is read again after them. */
  async refresh() {
    this.#stale = true;
    if (this.#reading) return;
    this.#reading = true;
    while (this.#stale && !this.signal.aborted) {
      this.#stale = false;
      try {
        const before = this.job;
        const job = await get(`jobs/${before.id}`, { signal: this.signal });
        // An action's reply came meanwhile, and there is no telling which copy is newer.
        if (this.job === before) this.update(job);
        else this.#stale = true;
      } catch (error) {
        this.#stale = !error.isLasting;
        await pause(error.retryAfter ?? 0);
      }
      await pause(SECONDS_BETWEEN_READS);
    }
    this.#reading = false;
  }

  #take(events) {
    for (const event of events) {
      this.#after = event.id;
      if (event.type === "reasoning.step") this.#add(event.step);
      else if (event.type === "reasoning.answer.delta") this.#write(event);
      else if (event.type === "reasoning.failed") this.draft = "";
    }
    if (!this.job.finished_at || events.at(-1).run > this.job.run) this.refresh();
    this.#changed();
  }

  /** An offset of 0 means that a retry has begun the answer again. */
  #write({ text, offset }) {
    this.draft = (offset === 0 ? "" : this.draft) + text;
  }

  #add(step) {
    this.steps.push(step);
    const kind = kindOf(step);
    if (!this.#kinds.has(kind)) this.#kinds.set(kind, []);
    this.#kinds.get(kind).push(step);
    if (!step.stage) return;
    const { first = step.number, cost = 0 } = this.stages.get(step.stage) ?? {};
    const isUnknown = cost == null || step.cost_usd == null;
    this.stages.set(step.stage, { first, cost: isUnknown ? null : cost + step.cost_usd });
  }

  #changed() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (!this.signal.aborted) this.draw();
    });
  }
}
