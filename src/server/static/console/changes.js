// Versions of a row side by side, and the totals and pages of such changes.

import { box, button, cell, counted, element, link, note, row, span, table } from "./dom.js";
import { load, paged } from "./loading.js";
import { comparedViews } from "./values.js";

/**
 * @import {RowImage, Session} from "./api.js"
 * @import {Child} from "./dom.js"
 * @import {Page} from "./loading.js"
 * @typedef {"insert" | "update" | "delete"} Op
 * @typedef {{kind: string, type: {name: string}, id: string, op: Op,
 *   before?: RowImage, after?: RowImage}} Change
 * @typedef {{changes: Change[], next_page_token?: string}} ChangePage
 * @typedef {{type: {name: string}, dropped?: boolean} & Record<Op, number>} Total
 * @typedef {{type?: string, op?: string}} Filter
 */

export const ROWS_PER_PAGE = 25;
/** @type {Op[]} */
const OPS = ["insert", "update", "delete"];

/** @param {RowImage | null | undefined} image @returns {Map<string, unknown>} */
function cellsOf(image) {
  const ends = image?.endpoints && { "@src": image.endpoints.from, "@dst": image.endpoints.to };
  return new Map(Object.entries({ ...ends, ...image?.properties }));
}

/**
 * A table with a column for each version. Properties on which they agree wait behind a button.
 * @param {[title: string, image: RowImage | null | undefined][]} versions
 */
export function sideBySide(versions) {
  const sides = versions.map(([, image]) => cellsOf(image));
  const existing = sides.filter((_, index) => versions[index][1]);
  const names = [...new Set(sides.flatMap((side) => [...side.keys()]))];
  const isQuiet = (/** @type {string} */ name) => {
    const texts = new Set(existing.map((side) => JSON.stringify(side.get(name) ?? null)));
    return texts.size === 1 && !name.startsWith("@") && (existing.length > 1 || texts.has("null"));
  };
  const titles = versions.map(([title, image]) => (image ? title : `${title} (no row)`));
  const rowOf = (/** @type {string} */ name) => {
    const views = comparedViews(sides.map((side) => side.get(name)));
    const cells = views.map((view) => cell(view));
    cells.forEach((each, index) => (each.dataset.title = titles[index]));
    return row(element("th", { scope: "row" }, name), ...cells);
  };
  const quiet = names.every(isQuiet) ? [] : names.filter(isQuiet);
  const shown = names.filter((name) => !quiet.includes(name));
  const view = table(["", ...titles], shown.map(rowOf), "sides");
  const adjective = existing.length > 1 ? "unchanged" : "null";
  const more = button(
    counted(quiet.length, `${adjective} property`, `${adjective} properties`),
    () => {
      view.querySelector("tbody")?.append(...quiet.map(rowOf));
      more.remove();
    },
    "plain",
  );
  return box("", names.length > 0 && view, quiet.length > 0 && more);
}

/** @param {{before?: RowImage, after?: RowImage}} change */
export function beforeAndAfter({ before, after }) {
  /** @type {[string, RowImage | undefined][]} */
  const versions = [
    ["before", before],
    ["after", after],
  ];
  return sideBySide(versions.filter(([, image]) => image));
}

/** @param {Child[]} heading @param {Child[]} children */
export const card = (heading, ...children) =>
  element("article", {}, element("h3", {}, ...heading), ...children);

/** @param {string} word */
export const tag = (word) => span(`tag ${word}`, word.replaceAll("_", " "));

/**
 * A type's name holds only at one commit, so the link names that too.
 * @param {Session} session @param {{kind: string, type: string, id: string, at: string}} where
 */
export const historyLink = (session, { kind, type, id, at }) =>
  link(session.link("row", { type: `${kind}:${type}`, id, at }), `${type} ${id}`);

/** @param {{description: string}[]} steps */
export const schemaSteps = (steps = []) =>
  steps.length > 0 &&
  element(
    "ul",
    { className: "steps" },
    ...steps.map(({ description }) => element("li", {}, tag("schema"), " ", description)),
  );

/**
 * How many changes pass the filter. Those of a dropped type are never listed.
 * @param {Total[]} totals
 * @param {Filter} filter
 */
export const countOf = (totals, { type, op } = {}) =>
  totals
    .filter((total) => !total.dropped && (!type || total.type.name === type))
    .flatMap((total) => OPS.map((each) => (!op || op === each ? total[each] : 0)))
    .reduce((sum, count) => sum + count, 0);

/** @param {Total[]} totals @param {(filter: Filter) => unknown} choose */
export function totalsTable(totals, choose) {
  const rows = totals.map((total) => {
    const type = total.type.name;
    const name = total.dropped
      ? span("", `${type} `, tag("dropped"))
      : button(type, () => choose({ type }), "plain");
    const counts = OPS.map((op) => {
      const text = total[op].toLocaleString();
      if (total[op] === 0 || total.dropped) return cell(span(total[op] ? "" : "muted", text));
      const control = button(text, () => choose({ type, op }), "plain");
      control.ariaLabel = `${counted(total[op], op)} of ${type}`;
      return cell(control);
    });
    return row(cell(name), ...counts);
  });
  return rows.length > 0 && table(["type", "inserted", "updated", "deleted"], rows, "totals");
}

/**
 * Says that a list is filtered, with a way back to all of it.
 * @param {(string | undefined)[]} words
 * @param {() => unknown} clear
 */
export const filterNote = (words, clear) =>
  words.some(Boolean) &&
  note(
    `Only ${words.filter(Boolean).join(" · ").replaceAll("_", " ")}. `,
    button("Show all", clear, "plain"),
  );

/**
 * @param {Session} session
 * @param {string} commit the one that has the changes
 * @param {ChangePage} first
 * @param {(token: string) => Promise<ChangePage>} fetchPage
 * @param {number} [total]
 */
export function changeList(session, commit, first, fetchPage, total) {
  /** @param {ChangePage} reply @returns {Page} */
  const page = ({ changes, next_page_token: token }) => ({
    items: changes.map((change) => {
      const where = { kind: change.kind, type: change.type.name, id: change.id, at: commit };
      return card([tag(change.op), " ", historyLink(session, where)], beforeAndAfter(change));
    }),
    next: token ? async () => page(await fetchPage(token)) : undefined,
  });
  const list = box("");
  return [list, paged(list, page(first), "changes", total)];
}

/**
 * The changes of one commit, under the filter that the address has.
 * @param {Session} session @param {string} id @param {{totals: Total[]}?} stat
 */
export function commitChanges(session, id, stat, { showsSteps = true } = {}) {
  const view = box("");
  /** @param {Filter} filter */
  function choose({ type, op }) {
    session.remember({ type, op });
    load(view, async (signal) => {
      const wanted = { type, op, limit: ROWS_PER_PAGE };
      const fetchPage = (/** @type {string?} */ page_token) =>
        session.until(signal).get(`commits/${id}/changes`, { ...wanted, page_token });
      const first = await fetchPage(null);
      const steps = showsSteps && schemaSteps(first.schema_steps);
      const total = stat ? countOf(stat.totals, wanted) : undefined;
      return [
        filterNote([type, op], () => choose({})),
        steps,
        first.changes.length === 0 && !steps && note("No value changed."),
        ...changeList(session, id, first, fetchPage, total),
      ];
    });
  }
  choose(session.state);
  return { view, choose };
}
