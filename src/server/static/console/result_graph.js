// A query's nodes and edges as a drawing that grows when a node is chosen.

import { box, cell, counted, element, fill, note, table } from "./dom.js";
import { Drawing, MOST_NODES } from "./drawing.js";

/**
 * @import {EntityType, Session} from "./api.js"
 * @import {DrawnNode} from "./drawing.js"
 * @typedef {{columns: string[], column_types: string[], rows: Record<string, any>[]}} Result
 */

const NEIGHBOURS_PER_EDGE_TYPE = 25;

/** @param {string} type @param {Record<string, unknown>} data @returns {DrawnNode} */
function drawnNode(type, data) {
  const id = String(data["@id"]);
  return { type, id, label: String(data.name ?? data.title ?? id) };
}

/** @param {Result} result @param {EntityType[]} types @param {string} kind */
function columnsOfKind(result, types, kind) {
  return result.columns.flatMap((column, index) => {
    const type = types.find(
      (known) => `${known.kind}:${known.name}` === result.column_types[index],
    );
    return type?.kind === kind ? [{ column, type }] : [];
  });
}

/** @param {Result} result */
export const canBeDrawn = (result) =>
  result.column_types?.some((type) => /^(node|edge):/.test(type));

/**
 * Adds some of a node's neighbours along one edge type, and says how many.
 * @param {Session} session @param {Drawing} drawing @param {DrawnNode} node @param {EntityType} edge
 * @param {boolean} outward
 */
async function addNeighbours(session, drawing, node, edge, outward) {
  const far = (outward ? edge.to : edge.from) ?? "";
  const hop = outward ? `$near "${edge.name}" $far` : `$far "${edge.name}" $near`;
  const query = `query neighbours($id: String) {
    match { $near: ${node.type}  $near.@id = $id  $far: ${far}  ${hop} }
    return { $far } limit ${NEIGHBOURS_PER_EDGE_TYPE + 1} }`;
  const { rows } = await session.post("query", {
    query,
    params: { id: node.id },
    branch: session.branch,
  });
  for (const row of rows.slice(0, NEIGHBOURS_PER_EDGE_TYPE)) {
    const neighbour = drawing.addNode(drawnNode(far, row.far), node);
    drawing.addLink(outward ? node : neighbour, outward ? neighbour : node, edge.name);
  }
  const isCut = rows.length > NEIGHBOURS_PER_EDGE_TYPE;
  const shown = isCut ? `the first ${NEIGHBOURS_PER_EDGE_TYPE}` : rows.length;
  return rows.length > 0 && note(`${edge.name} ${outward ? "to" : "from"} ${far}: ${shown}`);
}

/** @param {Session} session @param {Drawing} drawing @param {EntityType[]} types @param {DrawnNode} node */
async function expand(session, drawing, types, node) {
  const query = `query node($id: String) { match { $n: ${node.type}  $n.@id = $id } return { $n } }`;
  const [{ rows }, ...counts] = await Promise.all([
    session.post("query", { query, params: { id: node.id }, branch: session.branch }),
    ...types
      .filter(({ from }) => from === node.type)
      .map((edge) => addNeighbours(session, drawing, node, edge, true)),
    ...types
      .filter(({ to }) => to === node.type)
      .map((edge) => addNeighbours(session, drawing, node, edge, false)),
  ]);
  drawing.draw();
  const properties = Object.entries(rows[0]?.n ?? {}).map(([name, value]) => [
    cell(name),
    cell(value),
  ]);
  return [
    element("h2", {}, `${node.type} ${node.id}`),
    table(["property", "value"], properties),
    ...counts,
    drawing.nodes.size >= MOST_NODES && note(`The drawing is full at ${MOST_NODES} nodes.`),
    element(
      "a",
      { href: session.link("row", { type: `node:${node.type}`, id: node.id }) },
      "History of this row",
    ),
  ];
}

/** @param {Session} session @param {Result} result @param {EntityType[]} types */
export function resultGraph(session, result, types) {
  const details = box("scroll");
  /** @type {Drawing} */
  const drawing = new Drawing("Result as a graph", 90, (node) =>
    fill(details, () => expand(session, drawing, types, node)),
  );
  for (const { column, type } of columnsOfKind(result, types, "node")) {
    for (const row of result.rows)
      if (row[column]) drawing.addNode(drawnNode(type.name, row[column]));
  }
  for (const { column, type } of columnsOfKind(result, types, "edge")) {
    for (const edge of result.rows.map((row) => row[column]).filter(Boolean)) {
      const source = drawing.addNode(drawnNode(type.from ?? "", { "@id": edge["@src"] }));
      drawing.addLink(
        source,
        drawing.addNode(drawnNode(type.to ?? "", { "@id": edge["@dst"] })),
        type.name,
      );
    }
  }
  drawing.draw();
  const shown = `${drawing.nodes.size >= MOST_NODES ? "The first " : ""}${counted(drawing.nodes.size, "node")}`;
  details.append(note(`${shown}. Choose one to see it and add its neighbours.`));
  return box("columns", drawing.element, details);
}
