// Buttons, fields, forms and dialogs.

import { parse } from "../core/api.js";
import { at, fill, h } from "../core/dom.js";
import { dropDraft, holdsDraft } from "./drafts.js";

export function button(label, onclick, look = "") {
  return h(`button.button${look}`, at({ type: "button", onclick }), label);
}

export function submit(label, value, look = ".primary") {
  return h(`button.button${look}`, at({ type: "submit", value }), label);
}

export function field(label, control, hint) {
  return h(".field", h("label", h("span", label), control), hint && h("small", hint));
}

export function check(label, attributes) {
  return h("label.check", h("input", at({ type: "checkbox", ...attributes })), label);
}

/** Each choice is a value, or a value and its label. */
export function select(name, choices, chosen, label) {
  const options = choices.map((choice) => {
    const [value, text = value] = [choice].flat();
    return h("option", at({ value, selected: value === chosen }), text);
  });
  return h("select", at({ name, "aria-label": label }), options);
}

/** It is text, because a browser drops the comma from a number's field, and 0,05 becomes 5. */
export function dollars(name, amount) {
  const value = amount?.toLocaleString("en-US", { useGrouping: false, maximumFractionDigits: 12 });
  const hints = { inputmode: "decimal", autocomplete: "off", placeholder: "No cap" };
  return h("input", at({ name, value, ...hints }));
}

/** Null if it is empty. A comma is a decimal point, unless it might as well mark thousands. */
export function readDollars(typed = "") {
  if (!typed.trim()) return null;
  const text = typed.trim().replace(/^\$\s*/, "");
  const isAmount = /^(?:\d+|\d*[.,]\d+)$/.test(text) && !/^[1-9]\d{0,2},\d{3}$/.test(text);
  if (!isAmount) throw new Error("Budget: write an amount such as 0.05 or 1000.");
  return text.replace(",", ".").replace(/^\./, "0.");
}

export function jsonBox(name, text = "", placeholder) {
  const rows = Math.min(Math.max(text.split("\n").length, 2), 12);
  return h("textarea.code", at({ name, rows, placeholder, spellcheck: "false" }), text);
}

export function readJson(text, name) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`${name}: this is not valid JSON. ${error.message}`);
  }
}

export function readObject(text, name) {
  const value = readJson(text, name);
  if (text.trim().startsWith("{")) return value;
  throw new Error(`${name}: this must be a JSON object, in braces.`);
}

/** One of a few, as a row of buttons. */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map(([value, text]) => {
    const onclick = ({ currentTarget }) => {
      for (const each of buttons) each.ariaPressed = each === currentTarget;
      choose(value);
    };
    const pressed = String(value === chosen);
    return h("button", at({ type: "button", "aria-pressed": pressed, onclick }), text);
  });
  return h(".segments", at({ role: "group", "aria-label": label }), buttons);
}

/** Calls `send` with the fields and the pressed button's value, and shows what it throws. */
export function form(send, ...children) {
  const fault = h("p.fault", at({ role: "alert" }));
  async function onsubmit(event) {
    event.preventDefault();
    if (view.ariaBusy) return;
    view.ariaBusy = true;
    fill(fault);
    try {
      await send(Object.fromEntries(new FormData(view)), event.submitter?.value);
      if (holdsDraft(view)) dropDraft();
    } catch (error) {
      fill(fault, error.message).scrollIntoView({ block: "nearest" });
    } finally {
      view.ariaBusy = null;
    }
  }
  const view = h("form.stack", at({ onsubmit }), children, fault);
  return view;
}

export function dialog(title, confirm, send, ...children) {
  // A double click may ask twice, before the first has loaded what it shows.
  if (document.querySelector("dialog[open]")) return;
  const close = () => view.close();
  const body = form(
    (fields) => send(fields).then(close),
    h("h2", title),
    children,
    h(".buttons.end", button("Close", close), confirm),
  );
  const view = h("dialog", at({ "aria-label": title, onclose: () => view.remove() }), body);
  document.getElementById("page").append(view);
  view.showModal();
}
