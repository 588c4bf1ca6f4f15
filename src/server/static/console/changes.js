// Versions of a row side by side, and pages of such changes.

import { box, button, cell, element, fill, note, table } from "./dom.js";

/** @import {Change, RowImage, Session} from "./api.js" */

export const CHANGES_PER_PAGE = 50;

/**
 * A table with a column for each version, marking where each differs from the first.
 * @param {Record<string, RowImage | null | undefined>} versions
 */
export function sideBySide(versions) {
  /** @type {Record<string, unknown>[]} */
  const sides = Object.values(versions).map((image) => ({
    ...image?.endpoints,
    ...image?.properties,
  }));
  const rows = [...new Set(sides.flatMap(Object.keys))].map((name) => {
    const differs = sides.map(
      (side) => JSON.stringify(side[name]) !== JSON.stringify(sides[0][name]),
    );
    const cells = sides.map((side, index) => {
      const isMarked = name in side && (index === 0 ? differs.includes(true) : differs[index]);
      return cell(side[name], isMarked ? (index === 0 ? "removed" : "added") : "");
    });
    return [cell(name), ...cells];
  });
  const headings = Object.entries(versions).map(([title, image]) =>
    image ? title : `${title} (absent)`,
  );
  return table(["", ...headings], rows, "sides");
}

/** @param {Session} session @param {Change} change */
function changeView(session, { kind, type, id, op, before, after }) {
  const link = element(
    "a",
    { href: session.link("row", { type: `${kind}:${type.name}`, id }) },
    `${type.name} ${id}`,
  );
  return box("", element("h3", {}, `${op} `, link), sideBySide({ before, after }));
}

/**
 * @param {Session} session
 * @param {{changes: Change[], next_page_token?: string}} page
 * @param {(token: string) => Promise<any>} fetchPage
 * @returns {HTMLElement[]}
 */
export function changeList(session, page, fetchPage) {
  const token = page.next_page_token;
  const rest = box("");
  if (token) {
    rest.append(
      button("Show more changes", () =>
        fill(rest, async () => changeList(session, await fetchPage(token), fetchPage)),
      ),
    );
  }
  if (page.changes.length === 0 && !token) return [note("No row changes.")];
  return [...page.changes.map((change) => changeView(session, change)), rest];
}
