// The bar above every page.

import { at, fill, h } from "../core/dom.js";
import { here, to } from "../core/routes.js";
import { session } from "../core/session.js";
import { button } from "./controls.js";
import { waitingCount } from "./count.js";
import { tag } from "./marks.js";

const THEME = "ponder.theme";
const SECTIONS = { jobs: "Jobs", inbox: ["Inbox", waitingCount], usage: "Usage", try: "Try" };
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(THEME) ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Choosing the system's own theme goes back to following the system.
  root.dataset.theme = wanted === system ? "" : wanted;
  localStorage.setItem(THEME, root.dataset.theme);
}

export function drawBar() {
  const section = here().path.split("/")[0] || "jobs";
  const links = Object.entries(SECTIONS).map(([path, label]) =>
    h("a", at({ href: to(path), "aria-current": path === section && "page" }), label),
  );
  const mark = h("img", at({ src: "viewer/mark.svg", alt: "", width: 24, height: 24 }));
  const { key, holder } = session;
  const label = "Switch between light and dark";
  fill(
    document.getElementById("bar"),
    button("Skip to the page", () => document.getElementById("page").focus(), ".skip"),
    h("a.brand", at({ href: to("jobs"), "aria-label": "Ponder" }), mark, h("span", "Ponder")),
    key && h("nav", links),
    h("span.spacer"),
    holder && h("span.holder", holder.tenant, tag(holder.role)),
    h("button.theme", at({ onclick: switchTheme, "aria-label": label, title: label })),
    key && button("Sign out", () => session.close(), ".quiet"),
  );
}
