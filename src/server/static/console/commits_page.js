import { CHANGES_PER_PAGE, changeList } from "./changes.js";
import { box, button, element, fill, note, timeText } from "./dom.js";
import { colourOf } from "./drawing.js";

/** @import {Commit, Session} from "./api.js" */

const COMMITS_PER_PAGE = 50;
const MOST_LINES = 8;
const [ROW_HEIGHT, LANE_WIDTH] = [30, 16];

/**
 * The newest commits of the chosen branch, of a few others, and of what was merged into them.
 * @param {Session} session
 * @param {number} limit
 */
async function recentCommits(session, limit) {
  /** @type {(where: import("./api.js").Parameters) => Promise<Commit[]>} */
  const line = async (where) => (await session.get("commits", { ...where, limit })).commits;
  // A policy may hide other branches, and cleanup may have dropped what was merged.
  const optionalLine = (/** @type {import("./api.js").Parameters} */ where) =>
    line(where).catch(() => []);

  const branches = [...new Set([session.branch, "main", ...session.branches])].slice(0, MOST_LINES);
  const lines = await Promise.all(
    branches.map((branch, index) => (index === 0 ? line : optionalLine)({ branch })),
  );
  const known = new Set(lines.flat().map((commit) => commit.graph_commit_id));
  const missing = lines
    .flat()
    .flatMap(({ merged_parent_commit_id: id }) => (id && !known.has(id) ? [id] : []));
  const merged = await Promise.all(
    missing.slice(0, MOST_LINES).map((snapshot) => optionalLine({ snapshot })),
  );

  const byId = new Map(
    [...lines, ...merged].flat().map((commit) => [commit.graph_commit_id, commit]),
  );
  const isCut = lines[0].length === limit;
  const oldest = isCut ? lines[0][limit - 1].created_at : 0;
  const commits = [...byId.values()].filter((commit) => commit.created_at >= oldest);
  commits.sort((a, b) => b.created_at - a.created_at || b.manifest_version - a.manifest_version);
  const headsAt = (/** @type {string} */ id) =>
    branches.filter((_, index) => lines[index][0]?.graph_commit_id === id);
  return { commits, headsAt, isCut };
}

/** A dot for each commit in its branch's lane, with a line to each parent. @param {Commit[]} commits */
function drawLanes(commits) {
  const lanes = [...new Set(["main", ...commits.map((commit) => commit.graph_branch)])];
  const places = new Map(
    commits.map((commit, row) => [
      commit.graph_commit_id,
      {
        x: LANE_WIDTH * (lanes.indexOf(commit.graph_branch) + 1),
        y: ROW_HEIGHT * (row + 0.5),
        colour: colourOf(commit.graph_branch),
      },
    ]),
  );
  const width = LANE_WIDTH * (lanes.length + 1);
  const picture = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const svg = d3
    .select(picture)
    .attr({ width, height: ROW_HEIGHT * commits.length, "aria-hidden": true });
  for (const commit of commits) {
    for (const parent of [commit.parent_commit_id, commit.merged_parent_commit_id]) {
      const [from, to] = [places.get(commit.graph_commit_id), places.get(parent ?? "")];
      if (!from || !to) continue;
      // A merge leaves its lane at once; a branch keeps to its own until it starts.
      const isMerge = parent === commit.merged_parent_commit_id;
      const turn = isMerge ? from.y : to.y - ROW_HEIGHT;
      const path = `M${from.x},${from.y} V${turn} L${to.x},${turn + ROW_HEIGHT} V${to.y}`;
      svg.append("path").attr({ d: path, stroke: (isMerge ? to : from).colour });
    }
  }
  for (const { x, y, colour } of places.values())
    svg.append("circle").attr({ cx: x, cy: y, r: 5, fill: colour });
  return { picture, width };
}

/** @param {Session} session @param {Commit} commit */
async function commitDetails(session, commit) {
  const id = commit.graph_commit_id;
  const fetchPage = (/** @type {string | undefined} */ token = undefined) =>
    session.get(`commits/${id}/changes`, { limit: CHANGES_PER_PAGE, page_token: token });
  const changes = commit.parent_commit_id
    ? await fetchPage().then(
        (page) => changeList(session, page, fetchPage),
        (error) => [note(error.message)],
      )
    : [note("The graph's first commit.")];
  const by = commit.actor_id ? ` by ${commit.actor_id}` : "";
  return [
    element("h2", {}, commit.message ?? "Commit"),
    note(`${id} on ${commit.graph_branch}${by}, ${timeText(commit.created_at)}`),
    ...changes,
  ];
}

/** @param {Session} session */
export async function commitsPage(session) {
  const details = box("panel scroll", note("Choose a commit to see what it changed."));
  const list = box("panel scroll");

  /** @param {number} limit @returns {Promise<void>} */
  const showCommits = (limit) =>
    fill(list, async () => {
      const { commits, headsAt, isCut } = await recentCommits(session, limit);
      const { picture, width } = drawLanes(commits);
      const rows = commits.map((commit) => {
        const row = button("", () => {
          for (const other of list.querySelectorAll("button"))
            other.ariaCurrent = other === row ? "true" : null;
          fill(details, () => commitDetails(session, commit));
        });
        const facts = [commit.actor_id, timeText(commit.created_at)].filter(Boolean).join(" · ");
        row.style.paddingLeft = `${width}px`;
        row.append(
          ...headsAt(commit.graph_commit_id).map((name) =>
            element("span", { className: "tag" }, name),
          ),
          commit.message ??
            `${commit.merged_parent_commit_id ? "merge, " : ""}version ${commit.manifest_version}`,
          element("span", { className: "muted" }, ` · ${facts}`),
        );
        return row;
      });
      return [
        box("commits", ...rows, picture),
        isCut && button("Show older commits", () => showCommits(2 * limit)),
      ];
    });
  await showCommits(COMMITS_PER_PAGE);
  return [box("columns even", list, details)];
}
