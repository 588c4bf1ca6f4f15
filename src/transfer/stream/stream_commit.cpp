#include "transfer/stream/stream_commit.h"

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "branch/branch_head.h"
#include "transfer/stream/stream_apply.h"
#include "transfer/stream/stream_retyped.h"

namespace omnigraph {
namespace {

constexpr size_t kUsualAcknowledgementBytes = 288;

// Parses again the chunks that were typed by another schema than the draft's.
Status retype_chunks(const Draft& draft, std::span<StreamChunk> chunks) {
  const Snapshot& snapshot = draft.base.snapshot;
  std::optional<StreamParser> parser;
  for (StreamChunk& chunk : chunks) {
    if (chunk.schema == snapshot.shared_schema() || chunk.text.empty()) continue;
    if (!parser) parser.emplace(snapshot, draft.options);
    chunk = OG_TRY(parser->parse(chunk.text));
  }
  return {};
}

std::vector<StreamLine*> lines_of(std::span<StreamChunk> chunks) {
  std::vector<StreamLine*> lines;
  for (StreamChunk& chunk : chunks) {
    for (StreamLine& line : chunk.lines) lines.push_back(&line);
  }
  return lines;
}

}  // namespace

std::string AnsweredLines::acknowledgements() const {
  std::string text;
  text.reserve(verdicts.size() * kUsualAcknowledgementBytes);
  size_t index = 0;
  for (const StreamChunk& chunk : chunks) {
    for (const StreamLine& line : chunk.lines) {
      write_acknowledgement(text, first_ordinal + index, line, verdicts[index]);
      ++index;
    }
  }
  return text;
}

Result<AnsweredLines> commit_stream_chunks(Graph& graph, const WriteOptions& options,
                                           std::vector<StreamChunk> chunks,
                                           StreamProgress& progress,
                                           const StreamErrorFilter& shown) {
  std::vector<StreamVerdict> verdicts;
  std::optional<BranchId> branch;
  // Each line's state and acknowledgement name its commit.
  WriteOptions write = options;
  write.placement = Placement::kCommitter;
  const Result<WriteOutcome> outcome = graph.write(write, [&](Draft& draft) -> Result<WriteResult> {
    // A stream ends with its branch, even if the name is in use again.
    branch = draft.base.branch_id;
    if (progress.branch && progress.branch != branch) return branch_not_found(options.branch);
    OG_TRY(retype_chunks(draft, chunks));
    verdicts = OG_TRY(apply_stream_lines(draft, lines_of(chunks)));
    return WriteResult();
  });
  if (!outcome && outcome.error().reason() != Reason::kRecoveryRequired) {
    return Failure(outcome.error());
  }
  if (!outcome) progress.last_unknown = outcome.error();
  if (outcome) progress.branch = branch;

  const std::vector<StreamLine*> lines = lines_of(chunks);
  verdicts.resize(lines.size());
  for (size_t index = 0; index < lines.size(); ++index) {
    StreamVerdict& verdict = verdicts[index];
    // Even a refusal may rest on a line before it, whose fate is not known.
    if (!outcome && lines[index]->malformed) verdict = {.error = lines[index]->malformed};
    if (!outcome && !lines[index]->malformed)
      verdict = {StreamStatus::kUnknown, {}, outcome.error()};
    if (shown && verdict.error) verdict.error = shown(*verdict.error);
  }
  recognise_retyped_lines(graph, options.actor, chunks, verdicts);
  const uint64_t first =
      std::exchange(progress.answered_lines, progress.answered_lines + lines.size());
  return AnsweredLines{std::move(chunks), first, std::move(verdicts)};
}

}  // namespace omnigraph
