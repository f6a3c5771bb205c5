// What a tab keeps through a reload or a lapsed key. Signing out forgets it.

import { session } from "./session.js";

const PREFIX = "ponder.kept.";
const nameOf = (name) => `${PREFIX}${session.holder?.tenant}.${name}`;
// Storage is small, and a query may not be.
const memory = new Map();

export function recall(name) {
  return memory.get(nameOf(name)) ?? JSON.parse(sessionStorage.getItem(nameOf(name)));
}

export function keep(name, value) {
  forget(name);
  try {
    sessionStorage.setItem(nameOf(name), JSON.stringify(value));
  } catch {
    memory.set(nameOf(name), value);
  }
}

export function forget(name) {
  memory.delete(nameOf(name));
  sessionStorage.removeItem(nameOf(name));
}

session.addEventListener("change", () => {
  if (session.key || session.farewell) return;
  memory.clear();
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
});
