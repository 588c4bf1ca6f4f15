// A branch's size, its conflicts and changes, and its merge; or a proposal.
// Without either, those to choose from.

import { goTo } from "./address.js";
import {
  ROWS_PER_PAGE,
  changeList,
  countOf,
  filterNote,
  schemaSteps,
  totalsTable,
} from "./changes.js";
import { conflictList, conflictSummary, outdated } from "./conflicts.js";
import { box, button, choice, element, labelled, link, note, section, warning } from "./dom.js";
import { later, load } from "./loading.js";
import { mergePanel } from "./merge_panel.js";
import { reviewOfProposal } from "./proposal.js";
import { Review } from "./review.js";
import { reviewList, sizeText } from "./review_list.js";

/**
 * @import {Session} from "./api.js"
 * @typedef {{list?: string, type?: string, op?: string, kind?: string}} View
 */

/** @param {Session} session @param {Review} review @param {View} view */
async function reviewedChanges(session, { names, stat }, { type, op }) {
  const fetchPage = (/** @type {string?} */ page_token) =>
    session.get("branches/diff", { ...names, type, op, limit: ROWS_PER_PAGE, page_token });
  const first = await fetchPage(null);
  if (first.source_commit_id !== stat.source_commit_id) {
    return [outdated(`${names.source} has new commits since this review began.`)];
  }
  if (first.changes.length === 0) return [note("No row is inserted, updated or deleted.")];
  return changeList(
    session,
    stat.source_commit_id,
    first,
    fetchPage,
    countOf(stat.totals, { type, op }),
  );
}

/** The conflicts or the changes, as the address says. @param {Review} review */
function rowLists(review) {
  const { session, conflictCount } = review;
  const rows = element("fieldset");
  const tabs = [
    { list: "conflicts", text: `Conflicts (${conflictCount.toLocaleString()})` },
    { list: "changes", text: `Changes (${countOf(review.stat.totals).toLocaleString()})` },
  ].slice(conflictCount > 0 ? 0 : 1);
  const buttons = tabs.map(({ list, text }) => button(text, () => choose({ list })));

  /** @param {View} view */
  function showView(view) {
    const { list } = tabs.find((tab) => tab.list === view.list) ?? tabs[0];
    buttons.forEach((each, index) => (each.ariaPressed = String(tabs[index].list === list)));
    load(rows, async (signal) => [
      filterNote([view.type, view.op, view.kind], () => choose({ list })),
      ...(await (list === "conflicts" ? conflictList : reviewedChanges)(
        session.until(signal),
        review,
        view,
      )),
    ]);
  }
  /** @param {View} view */
  function choose(view) {
    session.remember({ type: null, op: null, kind: null, ...view });
    showView(view);
    buttons[0].scrollIntoView({ block: "nearest" });
  }
  showView(session.state);
  return {
    view: box("panel rows", box("tabs", ...buttons), rows),
    choose,
    freeze: () => (rows.disabled = true),
  };
}

/** @param {Session} session @param {string} target */
async function reviewOfBranch(session, target) {
  const review = await Review.open(session, target);
  const { stat } = review;
  const lists = rowLists(review);
  const changes = section(
    sizeText(stat),
    totalsTable(stat.totals, (filter) => lists.choose({ list: "changes", ...filter })),
    schemaSteps(stat.schema_steps),
  );
  const conflicts = conflictSummary(review, (filter) =>
    lists.choose({ list: "conflicts", ...filter }),
  );
  const commit = link(
    session.link("commits", { commit: stat.source_commit_id }),
    element("code", {}, stat.source_commit_id),
  );
  return [
    ...review.notices.map((notice) => warning(notice)),
    box(
      "review",
      box("panel summary", changes, conflicts, note("Up to commit ", commit)),
      box("panel merge", await mergePanel(review, lists.freeze)),
      lists.view,
    ),
  ];
}

/** @param {Session} session */
export async function reviewPage(session) {
  const target = session.state.into ?? "main";
  const { proposal } = session.state;
  const back = link(session.link("review", { branch: target, into: target }), "Back to the list");
  if (proposal) {
    const heading = box("controls heading", element("h2", {}, "Review a proposal"), back);
    return [heading, later(() => reviewOfProposal(session, proposal))];
  }
  const isList = session.branch === target;
  // Decisions about one target mean nothing for another, and the list has none.
  const setTarget = (/** @type {string} */ into) =>
    isList ? goTo({ branch: into, into }) : (location.hash = session.link("review", { into }));
  const into = choice(session.branches ?? [...new Set([target, "main"])], target, setTarget);
  into.id = "into";
  const heading = box(
    "controls heading",
    element("h2", {}, isList ? "Choose what to review" : `Review ${session.branch}`),
    labelled("into", into),
    !isList && back,
  );
  if (isList)
    return [
      heading,
      box(
        "panel",
        later(() => reviewList(session, target)),
      ),
    ];
  return [heading, later(() => reviewOfBranch(session, target))];
}
