import { sideBySide } from "./changes.js";
import { box, choice, element, fill, labelled, note, timeText } from "./dom.js";

/**
 * @import {RowImage, Session} from "./api.js"
 * @typedef {{op: string, before?: RowImage, after?: RowImage, authored_branch: string, authored_at: number,
 *   actor_id: string?, contributor: string?, message: string?}} Revision
 */

const MOST_REVISIONS = 100;

/** @param {Revision} revision */
function revisionView({
  op,
  before,
  after,
  authored_branch,
  authored_at,
  actor_id,
  contributor,
  message,
}) {
  const writer = contributor ?? actor_id;
  const title = `${op} on ${authored_branch}${writer ? ` by ${writer}` : ""}, ${timeText(authored_at)}`;
  return box("", element("h3", {}, title), message && note(message), sideBySide({ before, after }));
}

/** @param {Session} session @param {URLSearchParams} parameters */
export async function rowPage(session, parameters) {
  const tables = (await session.types()).map(({ kind, name }) => `${kind}:${name}`);
  const type = choice(tables, parameters.get("type") ?? "", () => {});
  const id = element("input", { value: parameters.get("id") ?? "", required: true, size: 30 });
  const form = element(
    "form",
    { className: "controls" },
    labelled("Type", type),
    labelled("Id", id),
    element("button", { className: "primary" }, "Show"),
  );
  const output = box("");
  const show = () =>
    fill(output, async () => {
      const where = { type: type.value, id: id.value };
      history.replaceState(null, "", session.link("row", where));
      const reply = await session.get("history", {
        ...where,
        branch: session.branch,
        limit: MOST_REVISIONS,
      });
      if (reply.history.length === 0)
        return [note("No commit of this branch has changed that row.")];
      const isCut = reply.truncated || reply.history.length === MOST_REVISIONS;
      return [...reply.history.map(revisionView), isCut && note("Older changes are not shown.")];
    });
  form.onsubmit = (event) => {
    event.preventDefault();
    show();
  };
  if (id.value) show();
  return [box("panel", form, output)];
}
