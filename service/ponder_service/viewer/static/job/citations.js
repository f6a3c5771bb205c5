// Links an answer's "[4]" and "[4, 7]" to those steps.

import { h } from "../core/dom.js";
import { stepLink } from "../parts/marks.js";

const NUMBER = String.raw`(?:(?:step|note)s? )?\d+`;
const BRACKET = String.raw`\[\^?${NUMBER}(?: ?[,;–-] ?${NUMBER})*\]`;
// Straight after a name, as in rows[4], a bracket is an index.
const CITATIONS = new RegExp(String.raw`(?<![\w\]])((?:${BRACKET})+)`, "i");

/** Only the steps that the result says are `cited` become links, and nothing in code does. */
export function withCitations(view, jobId, cited) {
  const walker = document.createTreeWalker(view, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    const pieces = text.data.split(CITATIONS);
    if (pieces.length === 1 || text.parentElement.closest("code, pre, a")) continue;
    text.replaceWith(...pieces.map((piece, place) => (place % 2 ? linked(piece, jobId, cited) : piece)));
  }
  return view;
}

/** The brackets stay, so that a list of figures which happen to be steps still reads as written. */
function linked(citation, jobId, cited) {
  const link = (piece) => (cited.has(Number(piece)) ? stepLink(jobId, Number(piece)) : piece);
  return h("span.citation", citation.split(/(\d+)/).map(link));
}
