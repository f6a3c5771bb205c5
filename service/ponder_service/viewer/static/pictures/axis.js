// The scales of charts. Each has its `ticks`, and gives an amount's `share` of the whole length.

const STEPS = 4;

/** From a round amount at or below `least`, to one at or above `most`. */
export function evenAxis(least, most) {
  const rough = (most - least || 1) / STEPS;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((digit) => digit * power >= rough) * power;
  const first = Math.floor(least / step);
  const steps = Math.max(Math.ceil(most / step) - first, 1);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, n) => (first + n) * step),
    share: (amount) => (amount / step - first) / steps,
  };
}

/** Each tick is a power of ten, so every amount must be over zero. */
export function tenfoldAxis(least, most) {
  const { ticks, share } = evenAxis(Math.floor(Math.log10(least)), Math.ceil(Math.log10(most)));
  return {
    ticks: ticks.filter(Number.isInteger).map((power) => 10 ** power),
    share: (amount) => share(Math.log10(amount)),
  };
}
