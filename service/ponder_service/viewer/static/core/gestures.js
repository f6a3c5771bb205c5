// One gesture does one thing. Whatever moves under the pointer, or takes the focus, after the first
// click or key press is not pressed by the rest of it.

function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

export function ignoreRepeats() {
  const onclick = (event) => event.detail > 1 && event.target.closest(".button") && swallow(event);
  function onkeydown(event) {
    const presses = event.ctrlKey || event.metaKey || !event.target.matches("textarea");
    if (event.repeat && event.key === "Enter" && presses) swallow(event);
  }
  addEventListener("click", onclick, { capture: true });
  addEventListener("keydown", onkeydown, { capture: true });
}
