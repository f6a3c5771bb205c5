// A panel that needs more than the job and its steps.

import { region } from "../core/dom.js";

const RETRY_MS = 5000;

/** It calls `read` whenever its `inputs` change, and is empty while they are falsy. */
export function readPanel(watch, { inputs, read, show }) {
  const box = region(".stack");
  let asked;

  async function draw() {
    const given = inputs(watch);
    const wanted = JSON.stringify(given);
    if (wanted === asked || watch.signal.aborted) return;
    asked = wanted;
    try {
      const found = given && (await read());
      if (asked === wanted) box.draw(found, () => (found ? show(found) : null));
    } catch (error) {
      if (error.isLasting || asked !== wanted) return;
      setTimeout(() => {
        asked = undefined;
        draw();
      }, RETRY_MS);
    }
  }

  return { view: box.view, draw };
}
