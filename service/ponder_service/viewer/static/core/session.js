// The user's key. It stays in this tab unless the user asks for it to be remembered.

const NAME = "ponder.key";

class Session extends EventTarget {
  key = sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);
  /** The key's `tenant` and `role`, once the API has told them. */
  holder = null;
  /** Why the last session ended, if not by the user's wish. */
  farewell = "";

  get canAct() {
    return this.holder?.role !== "viewer";
  }

  open(key, holder, remember) {
    (remember ? localStorage : sessionStorage).setItem(NAME, key);
    this.#become({ key, holder, farewell: "" });
  }

  close(farewell = "") {
    sessionStorage.removeItem(NAME);
    localStorage.removeItem(NAME);
    this.#become({ key: null, holder: null, farewell });
  }

  #become(state) {
    Object.assign(this, state);
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();

// Signing out of one tab forgets a remembered key in the others too.
addEventListener("storage", ({ key, oldValue, newValue }) => {
  if (key === NAME && !newValue && oldValue === session.key) session.close();
});
