// Who changed a row, when and how.

import { goTo } from "./address.js";
import { unlessHidden } from "./api.js";
import { beforeAndAfter, card, tag } from "./changes.js";
import { box, button, choice, element, form, labelled, link, note, timeText } from "./dom.js";
import { later, paged } from "./loading.js";

/**
 * @import {Parameters} from "./address.js"
 * @import {RowImage, Session} from "./api.js"
 * @import {Page} from "./loading.js"
 * @typedef {{op: string, before?: RowImage, after?: RowImage, graph_commit_id: string,
 *   merged_parent_commit_id: string?, authored_branch: string, authored_at: number,
 *   actor_id: string?, contributor: string?, message: string?}} Revision
 */

/**
 * Whoever merged did not make the change, so a merge says where it came from.
 * @param {Session} session
 * @param {Revision} revision
 */
async function revisionView(session, revision) {
  const { op, authored_branch: branch, merged_parent_commit_id: mergedId, message } = revision;
  const writer = mergedId ? revision.actor_id : (revision.contributor ?? revision.actor_id);
  const merged = mergedId ? await unlessHidden(session.commit(mergedId)) : null;
  const where = mergedId ? `of ${merged?.graph_branch ?? "another branch"} into` : "on";
  const commit = session.link("commits", { commit: revision.graph_commit_id });
  const by = writer ? ` by ${writer}` : "";
  // A publication has the actor of its proposal, and not of whoever published it.
  const heading = merged?.published_commit_id
    ? [tag("publication"), ` on ${branch} of a proposal${by}`]
    : [tag(mergedId ? "merge" : op), ` ${where} ${branch}${by}`];
  return card(
    heading,
    note(link(commit, timeText(revision.authored_at)), message && ` · ${message}`),
    mergedId && note(`It brought in this ${op}, whose own commits follow.`),
    beforeAndAfter(revision),
  );
}

/** @param {Session} session @param {Parameters} wanted @returns {Promise<Page>} */
async function historyPage(session, wanted) {
  // Without a limit, the server also bounds how many commits it searches for one page.
  const reply = await session.get("history", wanted);
  /** @type {{history: Revision[], next_page_token?: string, truncated: boolean}} */
  const { history, next_page_token: token, truncated } = reply;
  return {
    items: await Promise.all(history.map((revision) => revisionView(session, revision))),
    next: token ? () => historyPage(session, { ...wanted, page_token: token }) : undefined,
    ending: truncated && "Cleanup has dropped older commits, or you may not read them.",
  };
}

/** @param {Session} session */
export async function rowPage(session) {
  const { type, id, at } = session.state;
  const where = at ? { snapshot: at } : { branch: session.branch };
  const tables = (await session.types(where)).map(({ kind, name }) => `${kind}:${name}`);
  const typeInput = choice(tables, type ?? tables[0] ?? "", () => {});
  const idInput = element("input", { id: "row-id", value: id ?? "", required: true, size: 30 });
  const fields = [labelled("Type", typeInput), labelled("Id", idInput)];

  const revisions = async () => {
    const first = await historyPage(session, { ...where, type, id });
    const list = box("");
    const isEmpty = first.items.length === 0 && !first.next && !first.ending;
    return [
      isEmpty && note("No commit has changed that row."),
      list,
      paged(list, first, "changes"),
    ];
  };
  return [
    box(
      "panel",
      form(
        () => goTo({ type: typeInput.value, id: idInput.value }),
        box("controls", ...fields, element("button", { className: "primary" }, "Show")),
      ),
      at &&
        note(
          "Up to commit ",
          link(session.link("commits", { commit: at }), element("code", {}, at)),
          ". ",
          button(
            `Look up this type and id on ${session.branch}`,
            () => goTo({ at: null }),
            "plain",
          ),
        ),
      id !== undefined && later(revisions),
    ),
  ];
}
