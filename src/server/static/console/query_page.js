import { parseExactly } from "./api.js";
import { box, button, cell, counted, element, fill, labelled, table } from "./dom.js";
import { canBeDrawn, resultGraph } from "./result_graph.js";

/**
 * @import {EntityType, Session} from "./api.js"
 * @import {Result} from "./result_graph.js"
 */

const ROWS_PER_PAGE = 200;

/** What was last typed for each graph, so that it outlasts a visit to another page. */
const drafts = new Map();

/** @param {EntityType[]} types */
function firstQuery(types) {
  const edge = types.find(({ kind }) => kind === "edge");
  const body = edge
    ? `match { $a: ${edge.from}  $a $e:${edge.name[0].toLowerCase()}${edge.name.slice(1)} $b }\n  return { $a, $e, $b }`
    : `match { $a: ${types[0]?.name} }\n  return { $a }`;
  return `query explore() {\n  ${body}\n  limit 25\n}`;
}

/** @param {Result} result */
function resultTable({ columns, rows }) {
  const view = table(columns, []);
  const more = button("Show more rows", () => {
    const first = view.tBodies[0].rows.length;
    for (const row of rows.slice(first, first + ROWS_PER_PAGE)) {
      view.tBodies[0].append(element("tr", {}, ...columns.map((column) => cell(row[column]))));
    }
    more.hidden = first + ROWS_PER_PAGE >= rows.length;
  });
  more.click();
  return box("scroll", view, more);
}

/** @param {Session} session @param {Result} result @param {EntityType[]} types @param {number} milliseconds */
function resultViews(session, result, types, milliseconds) {
  const place = box("");
  const asTable = button("Table", () => show(asTable, resultTable(result)));
  const asGraph = button("Graph", () => show(asGraph, resultGraph(session, result, types)));
  /** @param {HTMLElement} chosen @param {HTMLElement} view */
  function show(chosen, view) {
    for (const control of [asTable, asGraph]) control.ariaPressed = String(control === chosen);
    place.replaceChildren(view);
  }
  asGraph.disabled = !canBeDrawn(result);
  asGraph.title = asGraph.disabled ? "Return whole nodes or edges, such as $a, to draw them" : "";
  (asGraph.disabled ? asTable : asGraph).click();
  const summary = `${counted(result.rows.length, "row")} in ${Math.round(milliseconds)} ms`;
  return [
    box(
      "controls",
      asTable,
      asGraph,
      element("span", { className: "muted", role: "status" }, summary),
    ),
    place,
  ];
}

/** @param {Session} session */
export async function queryPage(session) {
  const types = await session.types();
  const value = drafts.get(session.graph) ?? firstQuery(types);
  const source = element("textarea", { value, rows: 6, spellcheck: false, ariaLabel: "Query" });
  const parameters = element("input", { placeholder: '{"name": "value"}', size: 40 });
  const output = box("");
  const run = element("button", { className: "primary", title: "Ctrl+Enter" }, "Run");
  const form = element(
    "form",
    {},
    source,
    box("controls", run, labelled("Parameters", parameters)),
  );

  source.oninput = () => drafts.set(session.graph, source.value);
  source.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    fill(output, async () => {
      const params = parseExactly(parameters.value.trim() || "{}");
      const started = performance.now();
      const result = await session.post("query", {
        query: source.value,
        params,
        branch: session.branch,
        column_types: true,
      });
      return resultViews(session, result, types, performance.now() - started);
    });
  };
  return [box("panel", form, output)];
}
