#include <chrono>
#include <cstring>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "admin/backup/backup_place.h"
#include "api/changes/change_parser.h"
#include "base/hash.h"
#include "branch/idempotency.h"
#include "branch/key_expiry.h"
#include "branch/purge_record.h"
#include "fleet/notices.h"
#include "fuzz/sample.h"
#include "fuzz/targets.h"
#include "log/archive.h"
#include "log/fields.h"
#include "log/format.h"
#include "log/layout.h"
#include "log/proposal_name.h"
#include "log/retention.h"
#include "storage/memory_store.h"
#include "text/json_parse.h"
#include "write/write_marks.h"

namespace omnigraph::fuzz {
namespace {

using testing::must;
using testing::TestGraph;

void put_sealed(ObjectStore& store, const std::string& key, std::string_view content) {
  must(store.put(key, with_checksum(std::string(content), key)));
}

// An editor on a graph that has just this row in its idempotency table.
SnapshotEditor with_idempotency_row(Graph& graph, std::string id, std::string_view value) {
  SnapshotEditor editor(must(graph.head("main"))->snapshot, {2, {}});
  must(editor.add(kIdempotencyTable,
                  Row{.id = std::move(id), .values = {Value(std::string(value))}}));
  return editor;
}

}  // namespace

// The input is what follows a record's header: its format, and a body that may be compressed.
void log_record(std::string_view input) {
  constexpr size_t kHashAt = 4;
  constexpr size_t kSizeAt = 12;
  if (input.empty()) return;
  std::string bytes = Record::make({}, 1, 0, {}).bytes().substr(0, Record::kHeaderBytes);
  bytes.append(input).append("\n");
  const auto size = static_cast<uint32_t>(bytes.size());
  std::memcpy(&bytes[kSizeAt], &size, sizeof size);
  const uint64_t hash = hash64(std::string_view(bytes).substr(kSizeAt), 0);
  std::memcpy(&bytes[kHashAt], &hash, sizeof hash);
  const Record record = must(Record::parse({}, 1, std::move(bytes), "record"));
  if (record.format() <= kFormatVersion) require_value_or_corrupt(record.body("record"));
}

// The input is tried as it is, and as the lines before a checksum that is right.
void format_stamp(std::string_view input) {
  constexpr size_t kFormatAt = std::string_view("omnigraph format ").size();
  std::string hashed(input);
  if (hashed.size() > kFormatAt) hashed[kFormatAt] = '1';
  for (const std::string& text :
       {std::string(input), fmt::format("{}checksum {:016x}\n", input, hash64(hashed))}) {
    const Result<FormatStamp> stamp = FormatStamp::decode(text, "place");
    OG_ASSERT(!stamp || stamp->encode() == text);
  }
}

void retention_record(std::string_view input) {
  const Record record = Record::make({}, kSlotLimit - 1, 0, input, 2);
  const auto read = RetentionRecord::from_record(record, "retention");
  require_value_or_corrupt(read);
  if (read)
    must(RetentionRecord::from_record(Record::make({}, record.slot(), 0, read->encode(), 2),
                                      "again"));
}

// The input is tried as it is stored, and as a feed has it.
void purge_record(std::string_view input) {
  const Result<PurgeRecord> stored = PurgeRecord::decode(input);
  require_value_or_corrupt(stored);
  for (const auto& purge : {stored, read_purge(parse_json(input).value_or(Json()))}) {
    if (purge) OG_ASSERT(must(PurgeRecord::decode(purge->encode())).rows == purge->rows);
  }
}

// The input is the directory of a part that holds two records, of 38 bytes each.
void archive(std::string_view input) {
  const std::string key = ArchivePart::holding({}, {}, 1).key();
  std::string part;
  ByteWriter(part).sized(with_checksum(std::string(input), key));
  for (const Slot slot : {1, 2}) part += Record::make({}, slot, 0, {}).bytes();
  MemoryStore store(seeded_environment(1));
  must(store.put(key, part));
  require_value_or_corrupt(read_archive(store, {}, {}, 1, 2));
}

void backup_record(std::string_view input) {
  MemoryStore store(seeded_environment(1));
  put_sealed(store, std::string(kBackupKey), input);
  const Status verified = verify_backup_record(store);
  require_value_or_corrupt(verified);
  OG_ASSERT(was_written_by_backup(store, kMainBranch, 2).has_value() == verified.has_value());
}

// A notice is only advice, so no content is an error.
void term_notice(std::string_view input) {
  MemoryStore store(seeded_environment(1));
  put_sealed(store, fmt::format("{}terms/{:016x}/{:012}", kFleetPrefix, hash64("main"), 1), input);
  const Term term = must(read_latest_term(store, "main"));
  OG_ASSERT(term.number == 1);
  if (!term.committer) return;
  OG_ASSERT(must(begin_term(store, "main", 2, *term.committer)));
  const std::optional<MemberNotice> next = must(read_latest_term(store, "main")).committer;
  OG_ASSERT(next && next->address.endpoint == term.committer->address.endpoint);
}

void proposal_name(std::string_view input) {
  const std::optional<ProposalName> name = ProposalName::parse(input);
  OG_ASSERT(!name || (is_hidden_name(input) && name->target == public_name(input)));
}

void write_marks(std::string_view input) {
  const Result<WriteMarks> marks = decode_marks(input);
  require_value_or_corrupt(marks);
  if (marks) OG_ASSERT(must(decode_marks(encode_marks(*marks))) == *marks);
}

// The request's digest is the bytes 0 to 31. What replays must still do so after a purge.
void idempotency_record(std::string_view input) {
  static const TestGraph graph(kSampleSchema);
  WriteOptions options{.idempotency = Idempotency{"key"}};
  Sha256& digest = options.idempotency->request_digest;
  std::iota(digest.begin(), digest.end(), 0);
  const auto replay = [&](std::string_view record) {
    const std::string id("\0key", 4);  // of no actor
    return find_replay(graph->context(), with_idempotency_row(*graph, id, record).snapshot(),
                       options, std::chrono::hours(1));
  };
  const auto first = replay(input);
  const auto purged = replay(without_purged_outcome(input));
  if (!first) {
    const Reason reason = first.error().reason();
    OG_ASSERT(reason == Reason::kCorrupt || reason == Reason::kIdempotencyConflict);
    return;
  }
  OG_ASSERT(*first && purged && *purged);
  const Json record = (*first)->result.record();
  read_as_each_result(record);
  read_as_each_result(with_rows_withheld(record));
}

void age_notes(std::string_view input) {
  static const TestGraph graph(kSampleSchema);
  SnapshotEditor editor = with_idempotency_row(*graph, std::string(1, '\0'), input);
  const Result<KeyExpiry> expiry = KeyExpiry::plan(editor.snapshot(), std::chrono::hours(7));
  require_value_or_corrupt(expiry);
  if (expiry) must(expiry->apply(editor));
}

}  // namespace omnigraph::fuzz
