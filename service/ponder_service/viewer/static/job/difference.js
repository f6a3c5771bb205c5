// Marks the words in which two texts differ.

import { h } from "../core/dom.js";

// The table below has a cell for each pair of words.
const MOST_PAIRS = 4_000_000;

/** The parts of each text, with `del` and `ins` around what the other lacks. */
export function difference(before, after) {
  const [a, b] = [before, after].map((text) => text.match(/\S+\s*|\s+/g) ?? []);
  const [x, y] = [a, b].map((pieces) => pieces.map((piece) => piece.trim()));
  if (a.length * b.length > MOST_PAIRS) return [before, after];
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
