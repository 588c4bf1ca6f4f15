// The header, and the choice of page from the address.

import { ApiError, Session, request, setToken } from "./api.js";
import { commitsPage } from "./commits_page.js";
import { box, choice, element, errorText, fill, labelled } from "./dom.js";
import { queryPage } from "./query_page.js";
import { reviewPage } from "./review_page.js";
import { rowPage } from "./row_page.js";
import { schemaPage } from "./schema_page.js";

const PAGES = [
  { name: "schema", title: "Schema", make: schemaPage },
  { name: "query", title: "Query", make: queryPage },
  { name: "commits", title: "Commits", make: commitsPage },
  { name: "row", title: "Row history", make: rowPage },
  { name: "review", title: "Review", make: reviewPage },
];

const header = /** @type {HTMLElement} */ (document.getElementById("header"));
const main = /** @type {HTMLElement} */ (document.getElementById("page"));

/** @param {string} text @param {HTMLInputElement} input @param {() => unknown} submit */
function oneFieldForm(text, input, submit) {
  const form = element("form", {}, labelled(text, input), " ", element("button", {}, "Use"));
  form.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return form;
}

function tokenForm() {
  const input = element("input", { type: "password", autocomplete: "off", size: 6 });
  return oneFieldForm("Token", input, () => {
    setToken(input.value.trim());
    show();
  });
}

/** @param {Session} session @param {string[]} graphs @param {string} page */
function showHeader(session, graphs, page) {
  const links = PAGES.map(({ name, title }) =>
    element("a", { href: session.link(name), ariaCurrent: name === page ? "page" : null }, title),
  );
  const openGraph = (/** @type {string} */ graph) =>
    (location.hash = session.link(page, { graph, branch: "main" }));
  const openBranch = (/** @type {string} */ branch) =>
    (location.hash = session.link(page, { branch }));
  const graphName = element("input", { value: session.graph, size: 12 });

  // Redrawing must not throw a keyboard user back to the start.
  const controls = () => [...header.querySelectorAll("a, select")];
  const focused = controls().findIndex((control) => control === document.activeElement);
  header.replaceChildren(
    element("h1", {}, "Omnigraph"),
    element("nav", {}, ...links),
    graphs.length > 0
      ? labelled("Graph", choice(graphs, session.graph, openGraph))
      : oneFieldForm("Graph", graphName, () => openGraph(graphName.value)),
    labelled("Branch", choice(session.branches, session.branch, openBranch)),
    tokenForm(),
  );
  /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus();
}

/** A policy may forbid the list and still allow a graph. @returns {Promise<string[]>} */
async function listGraphs() {
  const reply = await request("graphs").catch(() => ({ graphs: [] }));
  return reply.graphs.map((/** @type {{graph_id: string}} */ graph) => graph.graph_id);
}

function show() {
  const address = location.hash;
  const [name, query] = address.slice(1).split("?");
  const parameters = new URLSearchParams(query);
  const page = PAGES.find((known) => known.name === name) ?? PAGES[0];
  fill(main, async () => {
    const graphs = await listGraphs();
    const branch = parameters.get("branch") ?? "main";
    const session = new Session(parameters.get("graph") ?? graphs[0] ?? "default", branch, [
      branch,
    ]);
    session.branches = (await session.get("branches").catch(() => session)).branches;
    if (address !== location.hash) return [];
    showHeader(session, graphs, page.name);
    try {
      return await page.make(session, parameters);
    } catch (error) {
      const needsToken = error instanceof ApiError && error.status === 401;
      return [
        box(
          "panel",
          errorText(needsToken ? "This server needs a token. Enter yours above." : error),
        ),
      ];
    }
  });
}

addEventListener("hashchange", show);
show();
