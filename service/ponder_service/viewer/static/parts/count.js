// The number, in the navigation, of the things that wait for a person.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { here } from "../core/routes.js";
import { session } from "../core/session.js";

export const waitingCount = h("span.count");

export function showCount(total) {
  fill(waitingCount, total > 0 && count(total));
}

/** The inbox's own page counts as it reads. After a failure, the last count stands. */
export async function recount() {
  const { key } = session;
  if (!key || here().path === "inbox") return;
  const inbox = await get("waits", { params: { limit: 1 } }).catch(() => null);
  if (inbox && key === session.key) showCount(inbox.total);
}

session.addEventListener("change", () => showCount(0));
