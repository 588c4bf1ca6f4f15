// The review of one unpublished commit. It never changes, and is published whole or not at all.

import { ApiError, refusal, request, unlessHidden } from "./api.js";
import { commitChanges, schemaSteps, totalsTable } from "./changes.js";
import { age, box, button, counted, element, link, note, section, warning } from "./dom.js";
import { failure, load, messageOf, show } from "./loading.js";
import { sizeText, waitingProposals } from "./review_list.js";

/**
 * @import {Commit, Session} from "./api.js"
 * @import {Child} from "./dom.js"
 */

/** @param {Child[]} children */
const success = (...children) =>
  element("p", { role: "status", className: "success" }, ...children);

/** @param {Session} session @param {string} branch @param {string} id */
function publishedAs(session, branch, id) {
  const address = session.link("commits", { branch, commit: id });
  return success(`Published on ${branch} as `, link(address, element("code", {}, id)), ".");
}

/**
 * The buttons, or why there are none.
 * @param {Session} session @param {Commit} proposal @param {boolean} changesSchema
 */
async function decision(session, proposal, changesSchema) {
  const { graph_commit_id: id, graph_branch: target } = proposal;
  if (proposal.published) return [publishedAs(session, target, proposal.published_commit_id ?? id)];
  const [{ actions, actor_id: actor }, waiting] = await Promise.all([
    session.get("access", { branch: target }),
    waitingProposals(session, target),
  ]);
  const mayDrop =
    actions.includes("commit_drop") || (actions.includes("propose") && proposal.actor_id === actor);
  const verdict = element("div", { className: "verdict", tabIndex: -1 });

  /**
   * Leaving the page does not abort this request, which would leave its outcome open.
   * @param {string} done @param {string} method @param {string} path
   * @param {(reply: any) => Child} report
   */
  function send(done, method, path, report) {
    verdict.focus();
    const work = async () => {
      try {
        return [report(await request(session.url(path), { method }))];
      } catch (error) {
        const reply = error instanceof ApiError ? error : null;
        if (reply?.status === 412)
          return [failure(`Nothing was published: ${target} has moved, so this has expired.`)];
        const isCertain = reply?.body.disposition?.effects === "none";
        const outcome = isCertain ? `Nothing was ${done}` : `It may have been ${done}`;
        // Either request is safe to send twice.
        const again = button("Try again", () => send(done, method, path, report));
        return [failure(`${outcome}: ${messageOf(error)}`, again)];
      }
    };
    load(verdict, work, { waiting: "Sending…" });
  }
  const publish = () =>
    send("published", "POST", `commits/${id}/publish`, (commit) =>
      publishedAs(session, target, commit.graph_commit_id),
    );
  const drop = () => send("dropped", "DELETE", `commits/${id}`, () => success("Dropped."));

  function askBeforeDropping() {
    const keep = button("Keep it", offer);
    const choices = box("controls", button("Drop for good", drop), keep);
    show(verdict, warning("A dropped proposal cannot be brought back."), choices);
    keep.focus();
  }
  function offer() {
    const others = waiting.filter((other) => other.graph_commit_id !== id).length;
    const refused = !actions.includes("commit_publish")
      ? `${actor} may not publish on ${target}.`
      : changesSchema &&
        !actions.includes("schema_apply") &&
        `${actor} may not change the schema of ${target}, as this does.`;
    show(
      verdict,
      !refused &&
        others > 0 &&
        warning(`Publishing it makes ${counted(others, "other proposal")} expire.`),
      refused ? warning(refused) : button(`Publish on ${target}`, publish, "primary"),
      mayDrop && button("Drop…", askBeforeDropping),
    );
  }
  offer();
  return [note(`It can be published until ${target} has another commit.`), verdict];
}

/** @param {Session} session @param {string} id */
export async function reviewOfProposal(session, id) {
  const proposal = await session.commit(id).catch(refusal(404, 410));
  if (proposal instanceof ApiError) return [box("panel", failure(proposal.message))];
  if (proposal.kind === "unattached")
    return [box("panel", failure("That commit is unattached, so it cannot be published."))];
  const { parent_commit_id: parent, merged_parent_commit_id: mergedId } = proposal;
  const [stat, merged] = await Promise.all([
    unlessHidden(session.get("diff", { from: parent, to: id, stat: true })),
    mergedId ? unlessHidden(session.commit(mergedId)) : null,
  ]);
  const changes = commitChanges(session, id, stat, { showsSteps: !stat });
  const about = section(
    proposal.message ?? "No message",
    note(proposal.actor_id && `By ${proposal.actor_id}, `, age(proposal.created_at)),
    mergedId && note(`It merges ${merged?.graph_branch ?? "another branch"}.`),
    note("Commit ", element("code", {}, id)),
  );
  const size =
    stat &&
    section(
      sizeText(stat),
      totalsTable(stat.totals, changes.choose),
      schemaSteps(stat.schema_steps),
    );
  const buttons = await decision(session, proposal, stat?.schema_steps.length > 0);
  return [
    box(
      "review",
      box("panel summary", size, about),
      box("panel merge", section("Publish", ...buttons)),
      box("panel rows", section("Changes", changes.view)),
    ),
  ];
}
