#include "transfer/stream/stream_retyped.h"

#include <map>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/exceptions.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

struct ConflictingLine {
  std::string_view text;
  const EntityType* type = nullptr;
  StreamVerdict* verdict = nullptr;
};

Status judge_under_commit(Graph& graph, Ulid commit, const std::optional<std::string>& actor,
                          std::span<const ConflictingLine> conflicts) {
  const BranchStatePtr then = OG_TRY(graph.state_at(commit));
  StreamParser parser(then->snapshot);
  for (const auto& [text, type, verdict] : conflicts) {
    const EntityType* earlier = then->snapshot.schema().find(type->id);
    if (earlier == nullptr || *earlier == *type) continue;
    const StreamChunk parsed = OG_TRY(parser.parse(std::string(text)));
    const StreamLine& line = parsed.lines.front();
    if (line.malformed) continue;
    const std::string stored = OG_TRY(find_stream_state(then->snapshot, type->id, line.row.id));
    std::optional<StreamState> state = OG_TRY(StreamState::decode(stored));
    if (!state) continue;
    state->contributor = actor;
    if (stream_token(type->id, line.row.id, *state, line.payload_digest) == verdict->key->token) {
      verdict->status = StreamStatus::kAlreadyDurable;
    }
  }
  return {};
}

}  // namespace

void recognise_retyped_lines(Graph& graph, const std::optional<std::string>& actor,
                             std::span<const StreamChunk> chunks,
                             std::span<StreamVerdict> verdicts) {
  std::map<Ulid, std::vector<ConflictingLine>> by_commit;
  size_t next = 0;
  for (const StreamChunk& chunk : chunks) {
    std::vector<std::string_view> texts;
    for (size_t index = 0; index < chunk.lines.size(); ++index) {
      StreamVerdict& verdict = verdicts[next++];
      if (verdict.status != StreamStatus::kIdempotencyConflict) continue;
      if (texts.empty()) {
        texts = split(chunk.text, '\n');
        std::erase_if(texts, [](std::string_view text) { return trim(text).empty(); });
      }
      by_commit[verdict.key->commit_id].push_back(
          {texts[index], chunk.lines[index].type, &verdict});
    }
  }
  for (const auto& [commit, conflicts] : by_commit) {
    // The other lines have been committed, so nothing may fail them. A conflict stands if its
    // commit cannot be read, as after a cleanup.
    std::ignore = catching([&] { return judge_under_commit(graph, commit, actor, conflicts); });
  }
}

}  // namespace omnigraph
