// Addresses within the viewer. They live in the fragment, which the server never sees.

export function here() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { path, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function withQuery(path, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return query ? `${path}?${query}` : path;
}

export const to = (path, params) => `#/${withQuery(path, params)}`;
export const toJob = (id, step) => to(`jobs/${id}`, { step });

export function go(address) {
  location.hash = address;
}

/** Keep the address true to the page, without loading it again. */
export function note(address) {
  history.replaceState(history.state, "", address);
}
