#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "api/changes/change_parser.h"
#include "base/hash.h"
#include "branch/idempotency.h"
#include "branch/purge_record.h"
#include "fuzz/sample.h"
#include "fuzz/targets.h"
#include "log/archive.h"
#include "log/entry.h"
#include "log/fields.h"
#include "log/proposal_name.h"
#include "log/retention.h"
#include "search/search.h"
#include "search/upkeep/search_indexes.h"
#include "segment/format.h"
#include "storage/memory_store.h"
#include "table/adjacency.h"
#include "table/change_list.h"
#include "table/order_pages.h"
#include "table/snapshot_editor.h"
#include "text/json_parse.h"
#include "write/write_marks.h"

namespace omnigraph::fuzz {
namespace {

using testing::must;
using testing::TestGraph;

// Each three bytes of `edits` are an offset and the byte to put there.
std::string edited(std::string bytes, std::string_view edits) {
  for (ByteReader in(edits); in.rest().size() >= 3;) {
    const size_t offset = in.fixed<uint16_t>() % bytes.size();
    bytes[offset] = static_cast<char>(in.byte());
  }
  return bytes;
}

// A run of bytes of a segment or an index that is followed by its checksum.
struct Chunk {
  std::string key;
  size_t begin = 0;
  size_t size = 0;
};

uint64_t checksum_of(const Chunk& chunk, std::string_view object) {
  const std::string_view payload = object.substr(chunk.begin, chunk.size);
  const auto id = Ulid::parse(chunk.key.substr(chunk.key.size() - Ulid::kTextSize));
  return id ? chunk_checksum(payload, *id, chunk.begin) : hash64(payload, hash64(chunk.key));
}

// The segments and indexes of a folded graph, and a checkpoint that names them.
class StoredSample {
 public:
  StoredSample(size_t docs, const std::string& damaged_prefix) {
    const TestGraph graph(kSampleSchema);
    fill_sample(*graph, docs);
    must(graph->optimize("main"));
    const Snapshot snapshot = must(graph->head("main"))->snapshot;
    must(build_search_indexes(snapshot));
    checkpoint_ = encode_snapshot(snapshot);
    must(graph->objects().list("", [&](const ObjectInfo& object) -> Status {
      objects_[object.key];
      return {};
    }));
    for (auto& [key, bytes] : objects_) {
      bytes = must(graph->objects().get(key));
      if (key.starts_with(damaged_prefix)) find_chunks(key, bytes);
    }
    OG_ASSERT(!chunks_.empty());
  }

  // The first byte of the input picks a chunk, and the rest edits it.
  Snapshot damaged(std::string_view input) const {
    const auto environment = seeded_environment(1);
    const auto store = std::make_shared<MemoryStore>(environment);
    ByteReader in(input);
    const Chunk& chunk = chunks_[in.byte() % chunks_.size()];
    for (auto [key, bytes] : objects_) {
      if (key == chunk.key) {
        bytes.replace(chunk.begin, chunk.size,
                      edited(bytes.substr(chunk.begin, chunk.size), in.rest()));
        const uint64_t checksum = checksum_of(chunk, bytes);
        std::memcpy(&bytes[chunk.begin + chunk.size], &checksum, sizeof checksum);
      }
      must(store->put(key, bytes));
    }
    return must(decode_snapshot(std::make_shared<SegmentStore>(store, environment), checkpoint_,
                                ~Version{0}, "checkpoint"));
  }

 private:
  // Each ends where the next eight bytes are its checksum.
  void find_chunks(const std::string& key, std::string_view bytes) {
    for (Chunk chunk{key, 0, 1}; chunk.begin + chunk.size + kChecksumBytes <= bytes.size();) {
      ByteReader after(bytes.substr(chunk.begin + chunk.size));
      if (after.fixed<uint64_t>() != checksum_of(chunk, bytes)) {
        ++chunk.size;
        continue;
      }
      chunks_.push_back(chunk);
      chunk.begin += std::exchange(chunk.size, 1) + kChecksumBytes;
    }
  }

  std::map<std::string, std::string> objects_;
  std::vector<Chunk> chunks_;
  std::string checkpoint_;
};

Status read_rows(const Table& table) {
  for (size_t index = 0; index < table.row_group_count(); ++index) {
    const RowGroup block = OG_TRY(table.row_group(index));
    OG_TRY(table.read(block, kIdColumn));
    OG_TRY(table.rows(block.ordinals));
  }
  OG_TRY(table.find("d1"));
  return {};
}

Status read_adjacency(const Table& table, Ordinal nodes) {
  for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
    AdjacencyReader adjacency(table, direction, true);
    for (Ordinal node = 0; node < nodes; ++node) OG_TRY(adjacency.of(node));
  }
  return {};
}

template <typename T>
void require_value_or_corrupt(const Result<T>& result) {
  OG_ASSERT(result || result.error().reason() == Reason::kCorrupt);
}

constexpr size_t kFewDocs = 40;
constexpr size_t kDocsToIndex = 256;  // a smaller segment gets no search index

void read_tables(const Snapshot& snapshot) {
  for (const Table* table : snapshot.tables()) {
    require_value_or_corrupt(read_rows(*table));
    if (table->type().is_edge()) require_value_or_corrupt(read_adjacency(*table, kFewDocs));
  }
}

// A graph whose rows are all still in its log.
struct LoggedSample {
  TestGraph graph{kSampleSchema, testing::Backend::kMemory, {.fold_policy = FoldPolicy::kNever}};
  BranchStatePtr empty = must(graph->head("main"));
  BranchStatePtr filled = (fill_sample(*graph, 4), must(graph->head("main")));
};

}  // namespace

void proposal_name(std::string_view input) {
  const std::optional<ProposalName> name = ProposalName::parse(input);
  OG_ASSERT(!name || (is_hidden_name(input) && name->target == public_name(input)));
}

void row_records(std::string_view input) {
  const Result<WriteMarks> marks = decode_marks(input);
  require_value_or_corrupt(marks);
  if (marks) OG_ASSERT(must(decode_marks(encode_marks(*marks))) == *marks);
  without_purged_outcome(input);
}

void log_entry(std::string_view input) {
  static const LoggedSample sample;
  static const std::string body =
      Entry{.slot = 2,
            .branch_name = "main",
            .parent = sample.empty->commit.id,
            .version = 2,
            .commits = {{.actor = "ann",
                         .changes = must(sample.graph->commit(sample.filled->commit.id)).changes}}}
          .encode();
  Entry entry{.slot = 2};
  if (!entry.decode(edited(body, input))) {
    OG_ASSERT(input.size() >= 3);
    return;
  }
  Snapshot snapshot = sample.empty->snapshot;
  for (const EntryCommit& commit : entry.commits) {
    require_value_or_corrupt(summarize_changes(commit.changes, "entry"));
    require_value_or_corrupt(split_changes(commit.changes, "entry"));
    if (!apply_changes(snapshot, commit.changes, {entry.version, {}}, "entry")) return;
  }
  read_tables(snapshot);
}

void checkpoint(std::string_view input) {
  static const LoggedSample sample;
  static const std::string bytes = encode_snapshot(sample.filled->snapshot);
  const auto segments =
      std::make_shared<SegmentStore>(sample.graph.another_store(), seeded_environment(1));
  const Result<Snapshot> snapshot =
      decode_snapshot(segments, edited(bytes, input), 2, "checkpoint");
  require_value_or_corrupt(snapshot);
  if (snapshot) read_tables(*snapshot);
}

void rewrite(std::string_view input) {
  const Record record = Record::make({}, kSlotLimit - 1, 0, input, 2);
  require_value_or_corrupt(RetentionRecord::from_record(record, "retention"));
  require_value_or_corrupt(PurgeRecord::decode(input));
  if (const auto purge = read_purge(parse_json(input).value_or(Json()))) {
    OG_ASSERT(must(PurgeRecord::decode(purge->encode())).rows == purge->rows);
  }

  const std::string key = ArchivePart().key();
  std::string part;
  ByteWriter(part).sized(with_checksum(std::string(input), key));
  MemoryStore store(seeded_environment(1));
  must(store.put(key, part + record.bytes()));
  require_value_or_corrupt(read_archive(store, {}, {}, 1, 2));
}

void segment(std::string_view input) {
  static const StoredSample sample(kFewDocs, "segments/");
  read_tables(sample.damaged(input));
}

void order_page(std::string_view input) {
  constexpr uint32_t kRows = 40;
  OrderPage page;
  for (Ordinal row = 0; row < kRows; ++row) {
    page.keys.append_copy(fmt::format("\1key {:03}", row));
    page.ordinals.push_back(row * 7 % kRows);
  }
  if (const auto decoded = OrderPage::decode(edited(page.encode(), input), kRows)) {
    OG_ASSERT(decoded->keys.size() == kRows && decoded->ordinals.size() == kRows);
    decoded->encode();
  }
}

void search_index(std::string_view input) {
  static const StoredSample sample(kDocsToIndex, "indexes/");
  const Snapshot snapshot = sample.damaged(input);
  const EntityType& docs = *snapshot.schema().find_node("Doc");
  const Interrupt interrupt;
  const auto field = [&](std::string_view name) {
    return SearchField{snapshot, snapshot.table(docs.id), docs.properties[*docs.index_of(name)],
                       interrupt};
  };
  require_value_or_corrupt(find_text(field("text"), {"red3 fox", TextQuery::Needs::kAllTerms, 0}));
  require_value_or_corrupt(find_text(field("text"), {"rod3", TextQuery::Needs::kAnyTerm, 1}));
  require_value_or_corrupt(rank_bm25(field("text"), "red1 fox", {.count = 3}));
  require_value_or_corrupt(rank_nearest(field("v"), std::array{1.0F, 2.0F}, {.count = 3}, false));
}

}  // namespace omnigraph::fuzz
