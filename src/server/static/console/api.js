// The public HTTP API, and the shapes of it that the console reads.

import { addressOf, queryString, readAddress, writeAddress } from "./address.js";

/**
 * @import {Parameters} from "./address.js"
 * @typedef {{name: string, type: string, key: boolean}} Property
 * @typedef {{kind: string, name: string, properties: Property[],
 *   from?: string, to?: string}} EntityType
 * @typedef {{properties: Record<string, unknown>, endpoints?: {from: string, to: string}}} RowImage
 * @typedef {{graph_commit_id: string, graph_branch: string, parent_commit_id: string?,
 *   merged_parent_commit_id: string?, manifest_version: number, actor_id: string?, message: string?,
 *   created_at: number, kind: string, published: boolean, published_commit_id?: string,
 *   published_by?: string}} Commit
 */

// Kept for this tab only, and never put into a URL.
const TOKEN_KEY = "omnigraph-token";

export class ApiError extends Error {
  /** @param {number} status @param {any} body */
  constructor(status, body) {
    super(body?.error ?? `The server answered with status ${status}.`);
    this.status = status;
    this.body = body ?? {};
  }
}

/**
 * For `catch`: gives the error if the server refused with one of these statuses, and throws any other.
 * @param {number[]} statuses
 * @returns {(error: unknown) => ApiError}
 */
export const refusal =
  (...statuses) =>
  (error) => {
    if (error instanceof ApiError && statuses.includes(error.status)) return error;
    throw error;
  };

/**
 * For a part that a page can do without: null if a policy hides it, or cleanup has dropped it.
 * @template T @param {Promise<T>} reply @returns {Promise<T?>}
 */
export const unlessHidden = (reply) =>
  reply.catch((error) => {
    refusal(403, 404, 410)(error);
    return null;
  });

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** @param {string?} token */
export const setToken = (token) =>
  token === null ? sessionStorage.removeItem(TOKEN_KEY) : sessionStorage.setItem(TOKEN_KEY, token);

/**
 * Keeps the digits of a number that a double would spell otherwise, where the browser allows.
 * @param {string} text
 */
export function parseExactly(text) {
  const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const revive = (_, value, context) =>
    rawJSON && context && typeof value === "number" && String(value) !== context.source
      ? rawJSON(context.source)
      : value;
  // Reviving is several times slower, and short integers do not need it.
  return JSON.parse(text, /\d[.eE]|\d{16}/.test(text) ? revive : undefined);
}

/**
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal, method?: string}} options
 * @returns {Promise<any>}
 */
export async function request(path, { body, signal, method = body ? "POST" : "GET" }) {
  const headers = new Headers(body ? { "Content-Type": "application/json" } : {});
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`);
  const [response, text] = await fetch(path, {
    method,
    headers,
    body: JSON.stringify(body),
    signal,
  })
    .then((head) => Promise.all([head, head.text()]))
    .catch((cause) => {
      throw new Error("The server could not be reached, or its answer was cut off.", { cause });
    });
  signal?.throwIfAborted();
  const reply = response.headers.get("Content-Type")?.includes("json") ? parseExactly(text) : null;
  if (!response.ok) throw new ApiError(response.status, reply);
  return reply;
}

/** One showing of a page, on one graph and branch. Its requests end when the page is left. */
export class Session {
  /**
   * @param {string} graph @param {string} branch
   * @param {string[]?} branches null if a policy hides the list
   * @param {AbortSignal} signal
   */
  constructor(graph, branch, branches, signal) {
    this.graph = graph;
    this.branch = branch;
    this.branches = branches;
    this.signal = signal;
  }

  /** The same, with requests that `signal` ends too. @param {AbortSignal} signal */
  until(signal) {
    const either = AbortSignal.any([this.signal, signal]);
    return new Session(this.graph, this.branch, this.branches, either);
  }

  get state() {
    return readAddress().state;
  }

  /** Notes in the address what the page now shows. @param {Parameters} changes */
  remember(changes, { isStep = false } = {}) {
    if (!this.signal.aborted) writeAddress(changes, { isStep });
  }

  /** The address of a page of the console. @param {string} page @param {Parameters} parameters */
  link(page, parameters = {}) {
    return addressOf(page, { graph: this.graph, branch: this.branch, ...parameters });
  }

  /** @param {string} path */
  url(path) {
    return `graphs/${encodeURIComponent(this.graph)}/${path}`;
  }

  /** @param {string} path @param {Parameters} parameters */
  get(path, parameters = {}) {
    return request(`${this.url(path)}?${queryString(parameters)}`, { signal: this.signal });
  }

  /** @param {string} path @param {object} body */
  post(path, body) {
    return request(this.url(path), { body, signal: this.signal });
  }

  /** @param {Parameters} where @returns {Promise<EntityType[]>} */
  async types(where = { branch: this.branch }) {
    return (await this.get("schema", { ...where, types: true })).types;
  }

  /** @param {string} id @returns {Promise<Commit>} */
  commit(id) {
    return this.get(`commits/${encodeURIComponent(id)}`);
  }
}
