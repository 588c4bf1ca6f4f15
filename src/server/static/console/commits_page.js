// A branch's commits with those that were merged into it, and what the chosen one changed.

import { goTo } from "./address.js";
import { unlessHidden } from "./api.js";
import { commitChanges, tag, totalsTable } from "./changes.js";
import { CommitWalk } from "./commit_walk.js";
import { age, box, button, counted, element, link, note, span, timeText } from "./dom.js";
import { later, load, paged } from "./loading.js";

/**
 * @import {Commit, Session} from "./api.js"
 * @import {Page} from "./loading.js"
 */

const COMMITS_PER_PAGE = 50;
const BRANCHES_AT_A_TIME = 8;

/** What a merge brought in. @param {Commit | null | undefined} merged */
const sourceName = (merged) =>
  merged?.published_commit_id ? "a proposal" : (merged?.graph_branch ?? "another branch");

/** @param {Commit} commit @param {Commit | null | undefined} merged */
function titleOf(commit, merged) {
  if (merged?.published_commit_id)
    return commit.message ? `Publish “${commit.message}”` : "Publish a proposal";
  if (commit.message) return commit.message;
  if (!commit.merged_parent_commit_id) return `Version ${commit.manifest_version}`;
  return `Merge ${sourceName(merged)} into ${commit.graph_branch}`;
}

/** @param {Session} session @param {string} id */
async function commitDetails(session, id) {
  const commit = await session.commit(id);
  const { parent_commit_id: parent, merged_parent_commit_id: mergedId } = commit;
  const [merged, stat] = await Promise.all([
    mergedId ? unlessHidden(session.commit(mergedId)) : null,
    parent && unlessHidden(session.get("diff", { from: parent, to: id, stat: true })),
  ]);

  const changes = commitChanges(session, id, stat || null);
  const place = !commit.published || commit.published_commit_id ? "proposed for" : "on";
  const by = commit.actor_id ? ` by ${commit.actor_id}` : "";
  return [
    element("h2", {}, titleOf(commit, merged)),
    note(
      element("code", {}, id),
      ` ${place} ${commit.graph_branch}${by}, ${timeText(commit.created_at)}`,
      commit.published_by && `, published by ${commit.published_by}`,
    ),
    mergedId &&
      note(
        tag("merge"),
        " It brought in these changes from ",
        link(
          session.link("commits", { commit: mergedId }),
          sourceName(merged),
        ),
        ".",
      ),
    stat && totalsTable(stat.totals, changes.choose),
    changes.view,
  ];
}

/**
 * The other branches that are drawn, the most recently changed first, and a way to more.
 * @param {Session} session
 */
async function otherBranches(session) {
  const count = Number(session.state.others) || 0;
  const all = (session.branches?.length ?? 1) - 1;
  /** @type {{name: string, updated_at: number}[]} */
  const details =
    count > 0 && all > 0 ? (await session.get("branches", { detailed: true })).details : [];
  const names = details
    .sort((one, other) => other.updated_at - one.updated_at)
    .flatMap(({ name }) => (name === session.branch ? [] : [name]))
    .slice(0, count);
  const more = button("Add other branches", () => goTo({ others: count + BRANCHES_AT_A_TIME }));
  more.id = "add-branches";
  const controls = box(
    "controls",
    all > 0 &&
      span("muted", `With ${names.length} of ${counted(all, "other branch", "other branches")}`),
    names.length < all && more,
    names.length > 0 && button("Hide them", () => goTo({ others: null })),
  );
  return { names, controls };
}

/** @param {Session} session @param {(id: string) => unknown} choose */
async function commitList(session, choose) {
  const others = await otherBranches(session);
  const walk = new CommitWalk(session);
  await walk.start(session.branch, others.names);
  const list = box("commits");

  /** @param {NonNullable<Awaited<ReturnType<CommitWalk["next"]>>>} step */
  function commitRow({ commit, merged, picture }) {
    const id = commit.graph_commit_id;
    const place = commit.published_commit_id ? "proposal" : commit.graph_branch;
    const facts = [place, commit.actor_id].filter(Boolean).join(" · ");
    const text = span(
      "",
      span(
        "",
        ...(walk.heads.get(id) ?? []).map((name) => span("tag head", name)),
        titleOf(commit, merged),
      ),
      span(
        "muted",
        commit.merged_parent_commit_id && "merge · ",
        `${facts} · `,
        age(commit.created_at),
      ),
    );
    const control = button(picture, () => {
      for (const other of list.children) other.ariaCurrent = other === control ? "true" : null;
      choose(id);
    });
    control.append(text);
    control.ariaCurrent = id === session.state.commit ? "true" : null;
    return control;
  }

  // Outside the function, so that rows made before a failure are there for the next try.
  /** @type {HTMLElement[]} */
  const rows = [];
  /** @returns {Promise<Page>} */
  async function nextPage() {
    for (let step; rows.length < COMMITS_PER_PAGE && (step = await walk.next());)
      rows.push(commitRow(step));
    const next = (await walk.newestLine()) ? nextPage : undefined;
    const ending =
      walk.hasLooseEnds && "Cleanup has dropped older commits, or you may not read them.";
    return { items: rows.splice(0), next, ending };
  }
  return [others.controls, list, paged(list, await nextPage(), "commits")];
}

/** @param {Session} session */
export async function commitsPage(session) {
  const details = box("panel scroll", note("Choose a commit to see what it changed."));
  const showCommit = (/** @type {string} */ id) =>
    load(details, (signal) => commitDetails(session.until(signal), id));
  const choose = (/** @type {string} */ id) => {
    session.remember({ commit: id, type: null, op: null }, { isStep: true });
    showCommit(id);
    details.scrollIntoView({ block: "nearest" });
  };
  if (session.state.commit) showCommit(session.state.commit);
  return [
    box(
      "columns list-first",
      box(
        "panel scroll",
        later(() => commitList(session, choose)),
      ),
      details,
    ),
  ];
}
