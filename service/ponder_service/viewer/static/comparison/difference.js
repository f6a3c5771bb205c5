// Marks the words in which two texts differ.

import { h } from "../core/dom.js";

// The table below has a cell for each pair of words.
const MOST_PAIRS = 4_000_000;

/** The parts of each text, with `del` and `ins` around what the other lacks. */
export function difference(before, after) {
  const [a, b] = [before, after].map((text) => text.match(/\S+\s*|\s+/g) ?? []);
  const start = sharedStart(a, b);
  const end = sharedStart(a.slice(start).reverse(), b.slice(start).reverse());
  const middles = marked(...[a, b].map((pieces) => pieces.slice(start, pieces.length - end)));
  return [a, b].map((pieces, side) => [
    pieces.slice(0, start).join(""),
    middles[side],
    pieces.slice(pieces.length - end).join(""),
  ]);
}

function sharedStart(a, b) {
  const first = a.findIndex((piece, place) => piece !== b[place]);
  return first < 0 ? a.length : first;
}

function marked(a, b) {
  const [x, y] = [a, b].map((pieces) => pieces.map((piece) => piece.trim()));
  // Texts that differ only in their spacing, as code may, have no word to mark.
  const isSpacing = a.length > 0 && x.join(" ") === y.join(" ");
  if (isSpacing || a.length * b.length > MOST_PAIRS) {
    return [h("del", a.join("")), h("ins", b.join(""))];
  }
  const shared = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const without = Math.max(shared[i + 1][j], shared[i][j + 1]);
      shared[i][j] = x[i] === y[j] ? shared[i + 1][j + 1] + 1 : without;
    }
  }
  const [left, right] = [[], []];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (x[i] === y[j]) {
      left.push(a[i++]);
      right.push(b[j++]);
    } else if (j === b.length || (i < a.length && shared[i + 1][j] >= shared[i][j + 1])) {
      left.push(h("del", a[i++]));
    } else {
      right.push(h("ins", b[j++]));
    }
  }
  return [left, right];
}
