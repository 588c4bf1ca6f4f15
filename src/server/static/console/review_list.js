// What waits for a review.

import { unlessHidden } from "./api.js";
import { ROWS_PER_PAGE, countOf, tag } from "./changes.js";
import {
  age,
  box,
  cell,
  counted,
  element,
  link,
  note,
  row,
  setChildren,
  span,
  table,
} from "./dom.js";
import { later, pageOf, paged } from "./loading.js";

/**
 * @import {Commit, Session} from "./api.js"
 * @import {Stat} from "./review.js"
 * @typedef {{kind: string, name: string, address: string, head: Commit,
 *   stat: () => Promise<Stat>}} Candidate anything that can be reviewed
 */

/** @param {Session} session @param {string} target @returns {Promise<Candidate[]>} */
async function branchCandidates(session, target) {
  if (!session.branches) return [];
  /** @type {{name: string, head: Commit}[]} */
  const branches = (await session.get("branches", { detailed: true })).details;
  return branches
    .filter(({ name }) => name !== target)
    .map(({ name, head }) => ({
      kind: "branch",
      name,
      head,
      address: session.link("review", { branch: name, into: target }),
      stat: () => session.get("branches/diff", { source: name, target, stat: true }),
    }));
}

/** @param {Session} session @param {string} branch @returns {Promise<Commit[]>} */
export const waitingProposals = async (session, branch) =>
  (await unlessHidden(session.get("commits", { branch, listing: "unpublished" })))?.commits ?? [];

/** @param {Session} session @param {string} target @returns {Promise<Candidate[]>} */
async function proposalCandidates(session, target) {
  return (await waitingProposals(session, target)).map((head) => {
    const { graph_commit_id: id, parent_commit_id: parent } = head;
    return {
      kind: "proposal",
      name: id,
      head,
      address: session.link("review", { branch: target, into: target, proposal: id }),
      stat: () => session.get("diff", { from: parent, to: id, stat: true }),
    };
  });
}

/** @param {Stat} stat */
export function sizeText({ totals, schema_steps: steps }) {
  const parts = [
    countOf(totals) > 0 && counted(countOf(totals), "change"),
    steps.length > 0 && counted(steps.length, "schema step"),
  ];
  return parts.filter(Boolean).join(", ") || "No changes";
}

/** @param {Candidate} candidate */
function candidateRow({ kind, name, address, head, stat }) {
  const size = later(async () => {
    const found = await unlessHidden(stat());
    return [found ? sizeText(found) : span("muted", "Not readable")];
  });
  return row(
    cell(link(address, kind === "proposal" ? element("code", {}, name) : name)),
    cell(tag(kind)),
    cell(size),
    cell(head.actor_id),
    cell(age(head.created_at)),
    cell(head.message),
  );
}

/** @param {Session} session @param {string} target */
export async function reviewList(session, target) {
  const lists = [proposalCandidates(session, target), branchCandidates(session, target)];
  const candidates = (await Promise.all(lists)).flat();
  const hiddenBranches =
    !session.branches && note("You may not list the branches. Enter the name of one above.");
  if (candidates.length === 0)
    return [hiddenBranches || note(`There is no branch other than ${target}, and no proposal.`)];
  candidates.sort((one, other) => other.head.created_at - one.head.created_at);

  const list = box("");
  const filter = element("input", {
    type: "search",
    size: 32,
    ariaLabel: "Filter",
    placeholder: "Filter by name, author or message",
  });
  filter.value = session.state.filter ?? "";
  function showMatches() {
    const wanted = filter.value.toLowerCase();
    const matches = candidates.filter(({ kind, name, head }) =>
      [kind, name, head.actor_id, head.message].join(" ").toLowerCase().includes(wanted),
    );
    const view = table(
      ["name", "kind", "size", "last author", "changed", "last message"],
      [],
      "candidates",
    );
    const body = view.querySelector("tbody") ?? view;
    const footer = paged(
      body,
      pageOf(matches, ROWS_PER_PAGE, candidateRow),
      "branches and proposals",
      matches.length,
    );
    setChildren(list, matches.length > 0 ? [view, footer] : [note("Nothing matches.")]);
  }
  filter.oninput = () => {
    session.remember({ filter: filter.value || null });
    showMatches();
  };
  showMatches();
  return [hiddenBranches, box("controls", filter), list];
}
