import { box, cell, counted, element, note, table } from "./dom.js";
import { Drawing } from "./drawing.js";

/** @import {EntityType, Session} from "./api.js" */

/** @param {EntityType} type @param {Map<string, number>} rowCounts */
function describeType(type, rowCounts) {
  const ends = type.kind === "edge" ? `: ${type.from} → ${type.to}` : "";
  const rows = type.properties.map(({ name, type, key }) => [
    cell(name),
    cell(key ? `${type} @key` : type),
  ]);
  const count = counted(rowCounts.get(`${type.kind}:${type.name}`) ?? 0, type.kind);
  return box(
    "",
    element("h3", {}, type.name + ends, element("span", { className: "muted" }, ` · ${count}`)),
    rows.length > 0 && table(["property", "type"], rows),
  );
}

/** @param {Session} session */
export async function schemaPage(session) {
  const where = { branch: session.branch };
  const [schema, snapshot] = await Promise.all([
    session.get("schema", { ...where, types: "true" }),
    session.get("snapshot", where),
  ]);
  /** @type {EntityType[]} */
  const types = schema.types;
  /** @type {{table_key: string, row_count: number}[]} */
  const tables = snapshot.tables;
  const rowCounts = new Map(tables.map((entry) => [entry.table_key, entry.row_count]));

  const details = box("panel scroll", note("Choose a type to see its properties and edges."));
  const drawing = new Drawing("Node and edge types", 150, ({ id }) => {
    const shown = types.filter((type) =>
      (type.kind === "node" ? [type.name] : [type.from, type.to]).includes(id),
    );
    details.replaceChildren(...shown.map((type) => describeType(type, rowCounts)));
  });
  const nodeOf = (name = "") => drawing.addNode({ type: name, id: name, label: name });
  for (const type of types) {
    if (type.kind === "node") nodeOf(type.name);
    else drawing.addLink(nodeOf(type.from), nodeOf(type.to), type.name);
  }
  drawing.draw();

  const source = element(
    "details",
    {},
    element("summary", {}, "Source"),
    element("pre", {}, schema.schema_source),
  );
  return [box("columns", box("panel", drawing.element, source), details)];
}
