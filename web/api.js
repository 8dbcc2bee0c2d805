// Calls to the server. The key stays in this tab's sessionStorage, and leaves only in a header.

const SERVER = new URL("..", import.meta.url);
const STORED_KEY = "hutch.key";

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if there was no answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function explain(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.charAt(0).toUpperCase() + message.slice(1);
}

export const storedKey = () => sessionStorage.getItem(STORED_KEY);

/** @param {string} key */
export const storeKey = (key) => sessionStorage.setItem(STORED_KEY, key);

/** @param {string} [reason] For the sign-in page to show. */
export function signOut(reason) {
  sessionStorage.removeItem(STORED_KEY);
  dispatchEvent(new CustomEvent("signout", { detail: reason }));
}

/**
 * Throws an ApiError unless the answer is a success.
 * @param {string} path From the server's root, with no slash in front.
 * @param {Query} query
 * @param {RequestInit} init
 */
export async function send(path, query, init) {
  const url = new URL(path, SERVER);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const fixed = /** @type {const} */ ({
    credentials: "omit",
    redirect: "error",
    cache: "no-store",
  });
  const response = await fetch(url, { ...init, ...fixed }).catch((error) => {
    throw init.signal?.aborted ? error : new ApiError("the server cannot be reached", 0);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new ApiError(body.message ?? `the server answered ${response.status}`, response.status);
}

/**
 * A tag for paths, which encodes what is put in.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** The routes that take a key. */
export class Api {
  /**
   * @param {Key} me
   * @param {AbortSignal} signal Ends its reads. A change is left to finish.
   * @param {string} [tenant] For the operator, the one to act in.
   */
  constructor(me, signal, tenant) {
    this.me = me;
    this.signal = signal;
    this.tenant = (me.operator && tenant) || me.tenant;
  }

  /** @param {string} tenant */
  within(tenant) {
    return new Api(this.me, this.signal, tenant);
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {{ query?: Query, body?: object }} [options]
   */
  async request(method, path, { query = {}, body } = {}) {
    const headers = new Headers({ "X-API-Key": storedKey() ?? "" });
    if (this.tenant !== this.me.tenant) headers.set("Hutch-Tenant", this.tenant);
    if (body) headers.set("Content-Type", "application/json");
    const signal = method === "GET" ? this.signal : undefined;
    try {
      return await send(path, query, { method, headers, signal, body: JSON.stringify(body) });
    } catch (error) {
      if (error instanceof ApiError && error.status === 401) signOut(explain(error));
      throw error;
    }
  }

  /**
   * @param {string} path
   * @param {Query} [query]
   */
  async get(path, query) {
    return (await this.request("GET", path, { query })).json();
  }

  /**
   * Follows a listing from page to page, until it ends or there are `enough`.
   * @param {string} path
   * @param {Query} [query]
   */
  async list(path, query = {}, enough = Infinity) {
    /** @type {any[]} */
    const items = [];
    /** @type {string | undefined} */
    let nextToken;
    do {
      const response = await this.request("GET", path, { query: { ...query, nextToken } });
      items.push(...(await response.json()));
      nextToken = response.headers.get("X-Next-Token") ?? undefined;
    } while (nextToken && items.length < enough);
    return { items, hasMore: Boolean(nextToken) };
  }

  /** @param {string} path */
  async post(path, body = {}) {
    const response = await this.request("POST", path, { body });
    return response.status === 204 ? null : response.json();
  }

  /**
   * @param {string} path
   * @param {Query} [query]
   */
  async delete(path, query) {
    await this.request("DELETE", path, { query });
  }
}
