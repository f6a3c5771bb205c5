// What has been typed for a new job, until that job is made.

import { forget, keep, recall } from "../core/kept.js";

const NAME = "draft";

/** Fills the fields in `view` as they were left, and keeps each change. */
export function drafted(view) {
  const draft = recall(NAME) ?? {};
  for (const control of view.querySelectorAll("[name]")) {
    if (Object.hasOwn(draft, control.name)) restore(control, draft[control.name]);
  }
  view.dataset.draft = "";
  view.addEventListener("input", ({ target: { name, type, checked, value } }) =>
    keep(NAME, { ...recall(NAME), [name]: type === "checkbox" ? checked : value }),
  );
  return view;
}

export const holdsDraft = (view) => Boolean(view.querySelector("[data-draft]"));
export const dropDraft = () => forget(NAME);

function restore(control, value) {
  const isOffered = !control.options || [...control.options].some((each) => each.value === value);
  if (control.type === "checkbox") control.checked = value;
  else if (control.type === "radio") control.checked ||= control.value === value;
  else if (isOffered) control.value = value;
}
