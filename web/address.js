// The page's address, which is all after the #: a path, and a query for what is chosen there.

export function here() {
  const [path, query] = location.hash.slice("#/".length).split("?");
  return { path: path.split("/"), params: new URLSearchParams(query) };
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function link(path, query = {}) {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) params.set(name, value);
  return `#/${path}${params.size ? `?${params}` : ""}`;
}

/** @param {Query} changes */
export function linkHere(changes) {
  const { path, params } = here();
  return link(path.join("/"), { ...Object.fromEntries(params), ...changes });
}

/**
 * Notes a choice in the address, so that it survives a reload, without leaving the page.
 * @param {Query} changes
 */
export function remember(changes) {
  history.replaceState(null, "", linkHere(changes));
}
