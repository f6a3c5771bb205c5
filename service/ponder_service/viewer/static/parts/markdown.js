// An answer's Markdown. HTML in it stays text, and an image becomes a link, so nothing is fetched.

import { at, h } from "../core/dom.js";
import DOMPurify from "../vendor/dompurify/purify.es.mjs";
import { Marked } from "../vendor/marked/marked.esm.js";
import { code, prose } from "./marks.js";

const LONGEST = 50_000;
// What a tokenizer returns to leave text alone, and to let the library decide.
const [AS_TEXT, AS_USUAL] = [undefined, false];

const parser = new Marked({
  breaks: true,
  tokenizer: {
    html: () => AS_TEXT,
    tag: () => AS_TEXT,
    // "[4]: Paris" is a note on a citation. As a link's definition, it would vanish.
    def: (text) => (/^ *\[\^?\d+\]:/.test(text) ? AS_TEXT : AS_USUAL),
    // As emphasis, 2*3*4 would read 234.
    emStrong: (text, _masked, before = "") =>
      /[\w)*]/.test(before) && /^\*+[\w(]/.test(text) ? AS_TEXT : AS_USUAL,
  },
  renderer: {
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    // The page has the first two levels.
    heading({ tokens, depth }) {
      const name = `h${Math.min(depth + 2, 6)}`;
      return `<${name}>${this.parser.parseInline(tokens)}</${name}>`;
    },
    image({ href, text }) {
      const label = `Image: ${text || href}`;
      return this.link({ href, text: label, tokens: [{ type: "text", raw: label, text: label }] });
    },
  },
});

const SAFE = {
  ALLOWED_TAGS: [
    ...["p", "br", "hr", "h3", "h4", "h5", "h6", "blockquote", "ul", "ol", "li", "pre", "code"],
    ...["a", "em", "strong", "del", "table", "thead", "tbody", "tr", "th", "td"],
  ],
  ALLOWED_ATTR: ["href", "align", "start"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

export function markdown(text) {
  return h(".markdown", at({ dir: "auto" }), isJson(text) ? code(text) : rendered(text));
}

function rendered(text) {
  if (text.length > LONGEST) return prose(text);
  let body;
  try {
    body = DOMPurify.sanitize(parser.parse(text), SAFE);
  } catch {
    // Thousands of nested quotes overflow the parser's stack.
    return prose(text);
  }
  for (const link of body.querySelectorAll("a")) {
    if (!link.hasAttribute("href")) link.replaceWith(...link.childNodes);
    else Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  for (const table of body.querySelectorAll("table")) {
    const box = h(".scrolls", at({ tabindex: 0, role: "group", "aria-label": "Table" }));
    table.replaceWith(box);
    box.append(table);
  }
  return body;
}

/** Markdown would eat its backslashes and indents. */
function isJson(text) {
  try {
    return /^\s*(?:\{|\[\s*["{[])/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}
