// The public HTTP API, and the shapes of it that the console reads.

/**
 * @typedef {{name: string, type: string, key: boolean}} Property
 * @typedef {{kind: string, name: string, properties: Property[], from?: string, to?: string}} EntityType
 * @typedef {{properties: Record<string, unknown>, endpoints?: Record<string, string>}} RowImage
 * @typedef {{kind: string, type: {name: string}, id: string, op: string, before?: RowImage, after?: RowImage}} Change
 * @typedef {{graph_commit_id: string, graph_branch: string, parent_commit_id: string?,
 *   merged_parent_commit_id: string?, manifest_version: number, actor_id: string?, message: string?,
 *   created_at: number}} Commit
 * @typedef {Record<string, string | number | undefined>} Parameters
 */

// Kept for this tab only, and never put into a URL.
const TOKEN_KEY = "omnigraph-token";

export class ApiError extends Error {
  /** @param {number} status @param {any} body */
  constructor(status, body) {
    super(body?.error ?? `the server answered ${status}`);
    this.status = status;
    this.body = body;
  }
}

/** @param {string} token */
export const setToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

/**
 * Keeps the digits of an integer that a double cannot hold, where the browser allows.
 * @param {string} text
 */
export function parseExactly(text) {
  const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const revive = (_, value, context) =>
    rawJSON && context && Number.isInteger(value) && !Number.isSafeInteger(value)
      ? rawJSON(context.source)
      : value;
  return JSON.parse(text, revive);
}

/** @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function request(path, body) {
  const headers = new Headers(body ? { "Content-Type": "application/json" } : {});
  const token = sessionStorage.getItem(TOKEN_KEY);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
  });
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const reply = isJson ? parseExactly(await response.text()) : null;
  if (!response.ok) throw new ApiError(response.status, reply);
  return reply;
}

/** @param {Parameters} parameters */
export function queryString(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/** One graph, with the branch that the person has chosen. */
export class Session {
  /** @param {string} graph @param {string} branch @param {string[]} branches */
  constructor(graph, branch, branches) {
    this.graph = graph;
    this.branch = branch;
    this.branches = branches;
  }

  /** @param {string} path @param {Parameters} parameters */
  get(path, parameters = {}) {
    return request(`graphs/${encodeURIComponent(this.graph)}/${path}?${queryString(parameters)}`);
  }

  /** @param {string} path @param {object} body */
  post(path, body) {
    return request(`graphs/${encodeURIComponent(this.graph)}/${path}`, body);
  }

  /** @returns {Promise<EntityType[]>} */
  async types() {
    return (await this.get("schema", { branch: this.branch, types: "true" })).types;
  }

  /** The address of a page of the console. @param {string} page @param {Parameters} parameters */
  link(page, parameters = {}) {
    return `#${page}?${queryString({ graph: this.graph, branch: this.branch, ...parameters })}`;
  }
}
