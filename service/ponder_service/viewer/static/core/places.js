// Where the reader was in each list, for going back to it.

import { to } from "./routes.js";
import { session } from "./session.js";

const places = new Map();
let latest = null;
let isReturning = false;

/** Call `describe` when the list is left. Gives what it said last time, if the reader came back. */
export function placeInList(address, signal, describe) {
  const { key } = session;
  const left = (isReturning || history.state?.isVisited) && places.get(address());
  isReturning = false;
  history.replaceState({ isVisited: true }, "");
  signal.addEventListener("abort", () => {
    if (session.key === key) places.set((latest = address()), describe());
  });
  return left || null;
}

/** The attributes of a link to the list of jobs, as it was left. */
export const backToList = () => ({ href: latest ?? to("jobs"), onclick: () => (isReturning = true) });

session.addEventListener("change", () => {
  places.clear();
  latest = null;
});
