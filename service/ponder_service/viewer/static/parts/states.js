// What a page shows when it has nothing yet, nothing at all, or an error.

import { at, h } from "../core/dom.js";
import { to } from "../core/routes.js";
import { button } from "./controls.js";

export function loading() {
  return h(".skeleton", at({ role: "status", "aria-label": "Loading" }), h("i"), h("i"), h("i"));
}

export function empty(title, advice, ...more) {
  return h(".state", h(".state-mark"), h("h2", title), h("p", advice), more);
}

export function failure(error, retry) {
  const isMissing = error.status === 404;
  const way = error.isLasting
    ? h("a.button", at({ href: to("jobs") }), "All jobs")
    : button("Try again", retry);
  const view = empty(isMissing ? "Not found" : "This could not be loaded", error.message, way);
  view.setAttribute("role", "alert");
  view.dataset.tone = "bad";
  return view;
}

export function banner(tone, title, ...more) {
  return h(".banner", at({ "data-tone": tone }), h("h2", title), more);
}

let fading;

export function toast(message) {
  const box = document.getElementById("toast");
  box.textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => box.replaceChildren(), 5000);
}
