// Who took a step, and in which round or turn.

import { kindOf } from "./kinds.js";

const JUDGES = { panel_critic: "Critic", verifier: "Verifier", synthesizer: "Synthesizer" };

/** In `multi-agent`, each round is one `parallel`, and each agent one of its branches. */
export function roleOf({ mode }, stage) {
  if (mode !== "multi-agent" || !stage) return null;
  const [, round, branch] = stage.match(/^parallel\.(\d+)\/(\d+)\//) ?? [];
  if (round) return `Agent ${Number(branch) + 1}, round ${round}`;
  const [kind, number] = stage.split(".");
  return Object.hasOwn(JUDGES, kind) ? `${JUDGES[kind]}, round ${number}` : null;
}

/** Gives a function that labels a job's steps, taken in order. A brought agent numbers no turns. */
export function labeller(job) {
  const turns = new Map();
  return (step) => {
    if (!["agent_turn", "agent_reply"].includes(kindOf(step))) return roleOf(job, step.stage);
    turns.set(step.stage, (turns.get(step.stage) ?? 0) + 1);
    return `turn ${turns.get(step.stage)}`;
  };
}
