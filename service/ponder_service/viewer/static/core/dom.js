// The only way that elements are made. A string always becomes a text node.

const SVG = "http://www.w3.org/2000/svg";

/** `h("a.button", at({ href }), "Open")`. Lists may be nested, and empty parts are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return furnish(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return furnish(document.createElementNS(SVG, tag), classes, rest);
}

/**
 * Attributes have a type of their own, so that an object from a step's data, given where text was
 * expected, can never be taken for them.
 */
class Attributes {
  constructor(values) {
    this.values = values;
  }
}

export const at = (values) => new Attributes(values);

export function fill(element, ...children) {
  element.replaceChildren();
  return furnish(element, [], children);
}

function furnish(element, classes, parts) {
  if (classes.length) element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part instanceof Attributes) assign(element, part.values);
    else if (part instanceof Node) element.append(part);
    else if (part == null || part === false || part === "") continue;
    else element.append(typeof part === "object" ? JSON.stringify(part) : String(part));
  }
  return element;
}

function assign(element, values) {
  for (const [name, value] of Object.entries(values)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The content security policy refuses `style` attributes, but allows this.
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
}

/** A box that is drawn again only when its `inputs` differ, so that focus and selections last. */
export function region(selector) {
  const view = h(selector);
  let drawn;
  return {
    view,
    draw(inputs, make) {
      const wanted = JSON.stringify(inputs);
      if (wanted !== drawn) fill(view, make());
      drawn = wanted;
    },
  };
}

/** Hands bytes to the browser to save. A plain link to the API could not carry the key. */
export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", at({ href, download: name })).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // Some browsers read it after the click.
}
