import { get } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { session } from "../core/session.js";
import { check, field, form, submit } from "../parts/controls.js";

const REFUSED = "That key is not valid.";

export function signInPage() {
  // The field has no name, so no submission by the browser could put the key in an address.
  const secret = at({ type: "password", autocomplete: "current-password" });
  const input = h("input", secret, at({ required: true, autofocus: true }));

  async function signIn({ remember }) {
    const key = input.value.trim();
    if (!/^[!-~]+$/.test(key)) throw new Error(REFUSED);
    const holder = await get("key", { key }).catch((error) => {
      throw error.status === 401 ? new Error(REFUSED) : error;
    });
    session.open(key, holder, Boolean(remember));
  }

  const hint = [h("code", "ponder up"), " and ", h("code", "ponder tenant add"), " print one."];
  const view = form(
    signIn,
    h("img", at({ src: "viewer/mark.svg", alt: "", width: 44, height: 44 })),
    h("div", h("h1", "Sign in"), h("p.muted", "See what your jobs thought, and what it cost.")),
    session.farewell && h("p.fault", session.farewell),
    field("API key", input, hint),
    check("Remember it on this device", { name: "remember" }),
    submit("Sign in"),
  );
  return { title: "Sign in", view: h(".card.sign-in", view) };
}
