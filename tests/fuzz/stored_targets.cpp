#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "branch/checkpoint.h"
#include "fuzz/sample.h"
#include "fuzz/targets.h"
#include "log/entry.h"
#include "search/search.h"
#include "search/upkeep/search_indexes.h"
#include "segment/format.h"
#include "segment/order_key_reader.h"
#include "segment/order_watcher.h"
#include "storage/memory_store.h"
#include "table/adjacency.h"
#include "table/change_list.h"
#include "table/order_pages.h"
#include "table/order_upkeep.h"
#include "table/ordered_rows.h"
#include "table/snapshot_editor.h"
#include "transfer/load.h"
#include "transfer/replica/replica_writer.h"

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
  StoredSample(std::string_view schema, void (*fill)(Graph&, size_t), size_t docs,
               std::initializer_list<std::string_view> damaged_prefixes) {
    const TestGraph graph(schema);
    fill(*graph, docs);
    must(graph->optimize("main"));
    const Snapshot snapshot = must(graph->head("main"))->snapshot;
    must(build_search_indexes(snapshot));
    must(store_declared_orders(snapshot, {}));
    checkpoint_ = encode_snapshot(snapshot);
    must(graph->objects().list("", [&](const ObjectInfo& object) -> Status {
      objects_[object.key];
      return {};
    }));
    for (auto& [key, bytes] : objects_) {
      bytes = must(graph->objects().get(key));
      for (const std::string_view prefix : damaged_prefixes) {
        if (key.starts_with(prefix)) find_chunks(key, bytes);
      }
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

constexpr size_t kFewDocs = 40;
constexpr size_t kDocsToIndex = 256;  // a smaller segment gets no search index

void read_tables(const Snapshot& snapshot) {
  for (const Table* table : snapshot.tables()) {
    require_value_or_corrupt(read_rows(*table));
    if (table->type().is_edge()) require_value_or_corrupt(read_adjacency(*table, kFewDocs));
  }
}

// Narrow, since every input copies the whole graph.
constexpr std::string_view kOrderedSchema = "node Doc { slug: String @key  n: I32? @index }";
constexpr size_t kDocsToOrder = 4200;
static_assert(kDocsToOrder >= kFewestRowsToStoreOrder);

// The rows lie in the order of their keys, so the segment has fences for that. The order of `n`
// needs an object of its own.
void fill_ordered(Graph& graph, size_t docs) {
  std::string lines;
  for (size_t doc = 0; doc < docs; ++doc) {
    lines += fmt::format(R"({{"type":"Doc","data":{{"slug":"{:04}","n":{}}}}})", doc,
                         doc % 50 == 0 ? "null" : std::to_string(doc % 7));
    lines += '\n';
  }
  StringSource source(lines);
  must(load(graph, source, {}, {}));
}

void take_members(std::span<const OrderMember> members, std::vector<std::string_view> keys) {
  for (const OrderMember& member : members) {
    const std::optional<Column> cells = take_member(member, keys);
    OG_ASSERT(!cells || cells->size() == keys.size());
  }
}

// The number of rows that it met.
Result<size_t> scan_in_order(const Snapshot& snapshot, const Table& table,
                             const OrderDefinition& order, bool descending) {
  constexpr size_t kRowsAtOnce = 500;
  const Interrupt interrupt;
  auto segments = OG_TRY(find_orders(snapshot.store(), table, order, interrupt));
  if (!segments) return 0;
  OrderedRows rows(table, order, *std::move(segments),
                   {.levels = {{.descending = descending}}, .may_split_ties = true}, interrupt);
  OG_TRY(rows.estimate());
  size_t count = 0;
  // Damaged keys may lead back to rows that it has met.
  while (!rows.is_at_end() && count <= kDocsToOrder) {
    const auto batch = OG_TRY(rows.next(kRowsAtOnce, kDocsToOrder));
    if (!batch) break;
    std::vector<std::string_view> keys(batch->size());
    std::ranges::transform(rows.last_batch(), keys.begin(), &KeyedOrdinal::key);
    take_members(order.members, std::move(keys));
    count += batch->size();
  }
  return count;
}

// A graph whose rows are all still in its log.
struct LoggedSample {
  TestGraph graph{kSampleSchema, testing::Backend::kMemory, {.fold_policy = FoldPolicy::kNever}};
  BranchStatePtr empty = must(graph->head("main"));
  BranchStatePtr filled = (fill_sample(*graph, 4), must(graph->head("main")));
};

// Reads the changes in every way, and applies them. False if they do not fit.
bool take_changes(Snapshot& snapshot, std::string_view changes, Version version) {
  require_value_or_corrupt(summarize_changes(changes, "entry"));
  require_value_or_corrupt(split_changes(changes, "entry"));
  return apply_changes(snapshot, changes, {version, {}}, "entry").has_value();
}

void read_entry(const LoggedSample& sample, uint64_t format, std::string_view edits) {
  const std::string changes = must(sample.graph->commit(sample.filled->commit.id)).changes;
  const Entry written{.slot = 2,
                      .format = format,
                      .branch_name = "main",
                      .parent = sample.empty->commit.id,
                      .version = 2,
                      .hold = TableHold{HolderId{1}, Microseconds(1), {kIdempotencyTable}},
                      .commits = {{.actor = "ann", .changes = changes}}};
  Entry entry{.slot = 2, .format = format};
  if (!entry.decode(edited(written.encode(), edits))) {
    OG_ASSERT(edits.size() >= 3);
    return;
  }
  Snapshot snapshot = sample.empty->snapshot;
  for (const EntryCommit& commit : entry.commits) {
    if (!take_changes(snapshot, commit.changes, entry.version)) return;
  }
  read_tables(snapshot);
}

// With every optional field, of which a load's commit has few.
std::string checkpoint_of_publication(BranchState state) {
  Commit& commit = state.commit;
  commit.merged_parent = commit.parent;
  commit.publisher = "bob";
  commit.actor = "ann";
  commit.message = "why";
  const View view{.state = std::make_shared<BranchState>(state),
                  .origin = {commit.parent, commit.parent}};
  return encode_checkpoint(view, state.snapshot);
}

}  // namespace

void log_entry(std::string_view input) {
  static const LoggedSample sample;
  for (const uint64_t format : {1, 2}) read_entry(sample, format, input);
}

// The first byte picks a table of a folded graph, and the rest is a commit's changes to it.
void table_changes(std::string_view input) {
  static const TestGraph graph(kSampleSchema);
  static const BranchStatePtr head =
      (fill_sample(*graph, 4), must(graph->optimize("main")), must(graph->head("main")));
  Snapshot snapshot = head->snapshot;
  const auto& types = snapshot.schema().types;
  ByteReader in(input);
  std::string changes;
  ByteWriter out(changes);
  out.fixed(ChangeKind::kSelectTable);
  out.fixed(types[in.byte() % types.size()]->id);
  out.raw(in.rest());
  if (take_changes(snapshot, changes, 3)) read_tables(snapshot);
}

void checkpoint(std::string_view input) {
  static const LoggedSample sample;
  static const std::string bytes = checkpoint_of_publication(*sample.filled);
  const auto segments =
      std::make_shared<SegmentStore>(sample.graph.another_store(), seeded_environment(1));
  const Result<View> view =
      decode_checkpoint(segments, edited(bytes, input), sample.filled->position, "checkpoint");
  require_value_or_corrupt(view);
  OG_ASSERT(input.size() >= 3 || (view && view->state->commit.publisher == "bob"));
  if (view) read_tables(view->state->snapshot);
}

// The input is both a replica's position and its record of the source's last purge.
void replica_position(std::string_view input) {
  const TestGraph replica(kSampleSchema);
  const Ulid first = must(replica->head("main"))->commit.id;
  must(replica->write({}, [&](Draft& draft) -> Result<WriteResult> {
    for (const std::string& key : {"r" + std::string(sizeof(uint64_t), '\0'), std::string("p")}) {
      OG_TRY(draft.editor.add(kAncestryTable, {.id = key, .values = {Value(std::string(input))}}));
    }
    return WriteResult();
  }));
  const Ulid second = must(replica->head("main"))->commit.id;
  ReplicaWriter writer(*replica, {});
  const Result<bool> applied =
      writer.apply({.filter_digest = 0, .after = first, .quiet_until = second, .commit = second});
  if (!applied && applied.error().reason() != Reason::kInvalidInput) {
    require_value_or_corrupt(applied);
  }
  require_value_or_corrupt(writer.refuse_blocks_read_before(2));
}

void segment(std::string_view input) {
  static const StoredSample sample(kSampleSchema, fill_sample, kFewDocs, {"segments/"});
  read_tables(sample.damaged(input));
}

void order_page(std::string_view input) {
  constexpr uint32_t kRows = 40;
  using enum OrderMember::Kind;
  constexpr OrderMember kName{.kind = kText};
  constexpr OrderMember kNumber{.kind = kSigned};
  OrderPage page;
  for (Ordinal row = 0; row < kRows; ++row) {
    std::string key;
    kName.append({.is_null = false, .bytes = fmt::format("key {:03}", row)}, key);
    kNumber.append({.is_null = row % 5 == 0, .word = row}, key);
    page.keys.append_copy(key);
    page.ordinals.push_back(row * 7 % kRows);
  }
  if (const auto decoded = OrderPage::decode(edited(page.encode(), input), kRows)) {
    OG_ASSERT(decoded->keys.size() == kRows && decoded->ordinals.size() == kRows);
    decoded->encode();
    const std::vector<std::string_view> keys(decoded->keys.bytes.begin(),
                                             decoded->keys.bytes.end());
    for (const OrderMember::Kind kind : {kSigned, kUnsigned, kFloat, kText}) {
      take_members(std::array{kName, OrderMember{.kind = kind}}, keys);
    }
  }
}

void stored_order(std::string_view input) {
  static const StoredSample sample(kOrderedSchema, fill_ordered, kDocsToOrder,
                                   {"segments/", "indexes/"});
  const Snapshot snapshot = sample.damaged(input);
  const Table& table = snapshot.table(snapshot.schema().find_node("Doc")->id);
  for (const OrderedIndex& index : ordered_indexes(table.type(), table.storage_layout())) {
    for (const bool descending : {false, true}) {
      const Result<size_t> rows = scan_in_order(snapshot, table, index.by_id, descending);
      require_value_or_corrupt(rows);
      OG_ASSERT(input.size() > 3 || (rows && *rows == kDocsToOrder));
    }
  }
}

void search_index(std::string_view input) {
  static const StoredSample sample(kSampleSchema, fill_sample, kDocsToIndex, {"indexes/"});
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
