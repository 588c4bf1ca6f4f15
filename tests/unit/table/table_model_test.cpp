// Random edits, folds, compactions, bulk segments and reopenings, judged by plain maps.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "disk_in_memory.h"
#include "segment/page_cache.h"
#include "segment/segment_writer.h"
#include "storage/memory_store.h"
#include "support/results.h"
#include "support/rows.h"
#include "table/adjacency.h"
#include "table/fold.h"
#include "table/order_upkeep.h"
#include "table/ordered_rows.h"
#include "table/segment_stack.h"
#include "table/snapshot_editor.h"
#include "table/table_diff.h"

namespace omnigraph {
namespace {

using testing::must;
using Rows = std::map<Ordinal, Row>;

constexpr std::string_view kModelSchema = R"(
  node Item { name: String @key  group: I32? @index  weight: F64?  note: String?  tags: [I64]?
              @index(note, weight) }
  edge Link: Item -> Item { label: String? @index })";

constexpr size_t kLongNote = 17000;  // an update keeps it in its segment, and an order cuts it off

enum class Medium : uint8_t { kRemote, kLocal };

std::shared_ptr<ObjectStore> new_objects(Medium medium, std::shared_ptr<Environment> environment) {
  if (medium == Medium::kRemote) return std::make_shared<MemoryStore>(std::move(environment));
  return std::make_shared<testing::DiskInMemory>(std::move(environment));
}

class TableModel {
 public:
  TableModel(uint64_t seed, size_t cache_bytes, Medium medium)
      : random_(seed),
        environment_(seeded_environment(seed)),
        objects_(new_objects(medium, environment_)),
        cache_bytes_(cache_bytes),
        snapshot_(new_store()),
        replica_(new_store()) {
    const SchemaPtr schema = must(parse_schema(kModelSchema, "model.pg", *environment_));
    item_ = schema->types[0];
    link_ = schema->types[1];
    commit([&](SnapshotEditor& editor) { editor.set_schema(schema); });
  }

  void load(size_t most_rows) {
    commit([&](SnapshotEditor& editor) { add_in_bulk(editor, most_rows); });
  }

  void step(size_t bulk_rows) {
    const Snapshot before = snapshot_;
    const Rows items_before = items_;
    const Rows links_before = links_;
    switch (below(10)) {
      case 0:
      case 1:
      case 2: snapshot_ = must(fold_tails(snapshot_)); break;
      case 3: compact(); break;
      case 4: load(bulk_rows); break;
      case 5:
        replica_ = must(decode_snapshot(new_store(), encode_snapshot(snapshot_), version_, "x"));
        break;
      default:
        commit([&](SnapshotEditor& editor) {
          for (size_t edits = 1 + below(20); edits > 0; --edits) edit(editor);
        });
    }
    check_diff(before.table(item_->id), snapshot_.table(item_->id), items_before, items_);
    check_diff(before.table(link_->id), snapshot_.table(link_->id), links_before, links_);
    // Versions that share their segments also share what is known of dead rows.
    check_order(snapshot_, *item_, items_, 3);
    check_order(before, *item_, items_before, 3);
  }

  void check() {
    for (const Snapshot* snapshot : {&snapshot_, &replica_}) {
      check_rows(snapshot->table(item_->id), items_);
      check_rows(snapshot->table(link_->id), links_);
      check_index(snapshot->table(item_->id));
      check_order(*snapshot, *item_, items_, SIZE_MAX);
      check_order(*snapshot, *link_, links_, 2);
      for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
        check_adjacency(snapshot->table(link_->id), direction);
      }
    }
    for (const Table* table : snapshot_.tables()) {
      for (const SegmentPtr& segment : table->segments().all()) must(segment->verify());
    }
  }

 private:
  std::shared_ptr<SegmentStore> new_store() {
    return std::make_shared<SegmentStore>(objects_, environment_,
                                          std::make_shared<PageCache>(cache_bytes_));
  }
  size_t below(size_t bound) { return random_() % bound; }
  Rows::iterator pick(Rows& rows) { return rows.lower_bound(below(rows.rbegin()->first + 1)); }
  template <typename T>
  Value maybe(T value) {
    return below(4) == 0 ? Value() : Value(std::move(value));
  }

  Row random_item(const std::string& name) {
    return {.id = name,
            .values = {Value(name), maybe(static_cast<int64_t>(below(5)) - 2),
                       maybe(static_cast<double>(below(1000)) / 7),
                       maybe(std::string(below(50) == 0 ? kLongNote : below(6), 'a' + below(3))),
                       maybe(Value::List(below(3), Value(static_cast<int64_t>(random_()))))},
            .stream = below(9) == 0 ? "token" : ""};
  }
  Row random_link(std::string id) {
    return {.id = std::move(id),
            .source = below(2) == 0 ? items_.begin()->first : pick(items_)->first,
            .target = pick(items_)->first,
            .values = {maybe(std::to_string(below(3)))}};
  }
  std::string new_name() {
    if (erased_names_.empty() || below(2) == 0) return "n" + std::to_string(next_name_++);
    return erased_names_.extract(erased_names_.begin()).value();
  }

  void commit(const std::function<void(SnapshotEditor&)>& change) {
    const CommitLabel label{++version_, environment_->new_ulid()};
    SnapshotEditor editor(snapshot_, label);
    change(editor);
    snapshot_ = editor.snapshot();
    must(apply_changes(replica_, editor.changes(), label, "entry"));
    must(summarize_changes(editor.changes(), "entry"));
  }

  void edit(SnapshotEditor& editor) {
    const size_t kind = items_.empty() ? 0 : below(links_.empty() ? 6 : 9);
    if (kind < 2) {
      const Row row = random_item(new_name());
      items_[must(editor.add(item_->id, row))] = row;
    } else if (kind == 2 && below(2) == 0) {
      update_beside_long_note(editor);
    } else if (kind == 2) {
      auto& [ordinal, row] = *pick(items_);
      editor.replace(item_->id, ordinal, row = random_item(row.id));
    } else if (kind == 3) {
      const auto erased = items_.extract(pick(items_));
      editor.erase(item_->id, erased.key(), erased.mapped());
      erased_names_.insert(erased.mapped().id);
    } else if (kind < 7) {
      const Row row = random_link(environment_->new_ulid().text());
      links_[must(editor.add(link_->id, row))] = row;
    } else if (kind == 7) {
      auto& [ordinal, row] = *pick(links_);
      row.values = {maybe(std::string("changed"))};
      editor.replace(link_->id, ordinal, row);
    } else {
      const auto erased = links_.extract(pick(links_));
      editor.erase(link_->id, erased.key(), erased.mapped());
    }
  }

  void update_beside_long_note(SnapshotEditor& editor) {
    auto found = std::ranges::find_if(items_, [](const auto& item) {
      const Value& note = item.second.values[3];
      return !note.is_null() && note.as_string().size() == kLongNote;
    });
    if (found == items_.end()) {
      found = pick(items_);
      found->second.values[3] = Value(std::string(kLongNote, 'k'));
    }
    auto& [ordinal, row] = *found;
    row.values[2] = Value(static_cast<double>(below(9)) - 4);
    must(editor.update(item_->id, ordinal, row));
  }

  void add_in_bulk(SnapshotEditor& editor, size_t most_rows) {
    const size_t count = 1 + below(most_rows);
    RowBatch items(*item_);
    for (auto& [ordinal, row] : items_) {
      if (below(8) == 0)
        testing::append_row(items, ordinal, RowState::kReplaced, row = random_item(row.id));
    }
    const Ordinal first_item = must(editor.reserve(item_->id, count + below(3)));
    for (Ordinal ordinal = first_item; ordinal < first_item + count; ++ordinal) {
      testing::append_row(items, ordinal, RowState::kAdded,
                          items_[ordinal] = random_item(new_name()));
    }
    must(editor.add_segment(item_->id, write(*item_, items)));

    RowBatch links(*link_);
    const IdRange ids{must(editor.reserve(link_->id, 9 * count)), static_cast<uint32_t>(9 * count),
                      environment_->new_ulid()};
    for (Ordinal i = 0; i < ids.count; ++i) {
      const Ordinal ordinal = ids.first_ordinal + i;
      testing::append_row(links, ordinal, RowState::kAdded,
                          links_[ordinal] = random_link(ids.first_id.plus(i).text()));
    }
    links.ids.clear();
    must(editor.add_segment(link_->id, write(*link_, links), ids));
  }

  SegmentRef write(const EntityType& type, const RowBatch& batch) {
    SegmentWriter writer(snapshot_.store(), type);
    must(writer.append(batch));
    return must(writer.finish());
  }

  void compact() {
    for (const Compaction& compaction : must(plan_compactions(snapshot_, below(2) == 0))) {
      const auto output = must(run_compaction(snapshot_, compaction));
      const EntityType type = snapshot_.table(compaction.type).type();
      EXPECT_TRUE(install_compaction(snapshot_, compaction, type, output));
    }
  }

  void check_rows(const Table& table, const Rows& expected) {
    ASSERT_EQ(table.row_count(), expected.size());
    std::map<Ordinal, std::string> scanned;
    for (size_t index = 0; index < table.row_group_count(); ++index) {
      const RowGroup row_group = must(table.row_group(index));
      const ColumnPtr ids = must(table.read(row_group, kIdColumn));
      for (size_t i = 0; i < row_group.ordinals.size(); ++i) {
        ASSERT_TRUE(scanned.emplace(row_group.ordinals[i], ids->bytes[i]).second);
      }
    }
    ASSERT_EQ(scanned.size(), expected.size());

    std::vector<Ordinal> ordinals;
    std::vector<std::string_view> ids;
    for (const auto& [ordinal, row] : expected) {
      ASSERT_EQ(scanned[ordinal], row.id);
      ordinals.push_back(ordinal);
      ids.push_back(row.id);
      if (below(expected.size()) > 20) continue;
      ASSERT_EQ(must(table.find(row.id)), ordinal);
      ASSERT_TRUE(must(table.row(ordinal)) == row);
      ASSERT_EQ(must(table.contains(ordinal + 1)), expected.contains(ordinal + 1));
    }
    ASSERT_EQ(must(table.find_many(ids)), ordinals);
    const std::vector<Row> rows = must(table.rows(ordinals));
    for (size_t i = 0; i < rows.size(); ++i) ASSERT_TRUE(rows[i] == expected.at(ordinals[i]));
    std::ranges::shuffle(ordinals, random_);
    const Column streams = must(table.gather(kStreamColumn, ordinals));
    for (size_t i = 0; i < ordinals.size(); ++i) {
      ASSERT_EQ(streams.bytes[i], expected.at(ordinals[i]).stream);
      ASSERT_EQ(streams.is_null(i), streams.bytes[i].empty());
    }
    for (const std::string& name : erased_names_) ASSERT_FALSE(must(table.find(name)));
  }

  void check_index(const Table& table) {
    const Value group(static_cast<int64_t>(below(5)) - 2);
    std::vector<Ordinal> expected;
    for (const auto& [ordinal, row] : items_) {
      if (row.values[1] == group) expected.push_back(ordinal);
    }
    ASSERT_EQ(must(table.find_equal({item_->properties[1].column}, {&group, 1})), expected);

    for (const auto& [ordinal, row] : items_) {
      const std::vector<Value> key{row.values[3], row.values[2]};
      if (key[0].is_null() || key[1].is_null() || key[0].as_string().size() < kLongNote) continue;
      const Members members{item_->properties[3].column, item_->properties[2].column};
      ASSERT_EQ(std::ranges::count(must(table.find_equal(members, key)), ordinal), 1);
      break;
    }
  }

  // Reads some batches in a random order that an index gives. No row may come before one of an
  // earlier batch, and none that comes before one that was read may be missing.
  void check_order(const Snapshot& snapshot, const EntityType& type, const Rows& rows,
                   size_t batches) {
    const Table& table = snapshot.table(type.id);
    const std::vector<OrderedIndex> indexes = ordered_indexes(type, table.storage_layout());
    const OrderedIndex& index = indexes[below(indexes.size())];
    OrderedRead read{.may_split_ties = below(2) == 0};
    for (size_t left = 1 + below(index.by_id.members.size()); left > 0; --left) {
      read.levels.push_back({below(2) == 0, static_cast<OrderLevel::Nulls>(below(2))});
    }
    const auto compare = [&](const Row& left, const Row& right) -> std::weak_ordering {
      for (size_t level = 0; level < read.levels.size(); ++level) {
        const auto [descending, nulls] = read.levels[level];
        std::weak_ordering order = left.id <=> right.id;
        if (level < index.members.size()) {
          const size_t place = *type.index_of(index.members[level]);
          const bool is_null = left.values[place].is_null();
          if (is_null != right.values[place].is_null()) {
            return is_null == (nulls == OrderLevel::Nulls::kFirst) ? 0 <=> 1 : 1 <=> 0;
          }
          order = compare_values(left.values[place], right.values[place]);
        }
        if (order != 0) return descending ? 0 <=> order : order;
      }
      return std::weak_ordering::equivalent;
    };

    const Interrupt never;
    const auto segments = must(find_orders(snapshot.store(), table, index.by_id, never));
    ASSERT_TRUE(segments);
    OrderedRows ordered(table, index.by_id, *segments, read, never);
    std::set<Ordinal> seen;
    const Row* last = nullptr;
    const auto may_follow = [&](const Row& row) {
      return last == nullptr || compare(*last, row) < 0 ||
             (read.may_split_ties && compare(*last, row) == 0);
    };
    for (; batches > 0; --batches) {
      const std::vector<Ordinal> batch =
          *must(ordered.next(1 + below(2 + seen.size()), kNoOrdinal));
      if (batch.empty()) break;
      const Row* latest = &rows.at(batch[0]);
      for (const Ordinal ordinal : batch) {
        ASSERT_TRUE(seen.insert(ordinal).second && may_follow(rows.at(ordinal)));
        if (compare(*latest, rows.at(ordinal)) < 0) latest = &rows.at(ordinal);
      }
      last = latest;
    }
    for (const auto& [ordinal, row] : rows) {
      ASSERT_TRUE(seen.contains(ordinal) || (batches == 0 && may_follow(row)));
    }
  }

  void check_adjacency(const Table& table, Direction direction) {
    std::map<Ordinal, std::set<std::pair<Ordinal, Ordinal>>> expected;
    for (const auto& [edge, row] : links_) {
      const bool forward = direction == Direction::kForward;
      expected[forward ? row.source : row.target].emplace(forward ? row.target : row.source, edge);
    }
    AdjacencyReader with_edges(table, direction, true);
    AdjacencyReader without_edges(table, direction, false);
    const Ordinal limit = snapshot_.table(item_->id).ordinal_limit() + 1;
    for (Ordinal visit = 0; visit < 2 * limit; ++visit) {
      const auto node = static_cast<Ordinal>(visit < limit ? visit : below(limit));
      const Neighbors found = must(with_edges.of(node));
      ASSERT_TRUE(std::ranges::is_sorted(found.nodes));
      ASSERT_TRUE(std::ranges::equal(found.nodes, must(without_edges.of(node)).nodes));
      ASSERT_EQ(found.nodes.size(), expected[node].size());
      for (size_t i = 0; i < found.nodes.size(); ++i) {
        ASSERT_TRUE(expected[node].contains({found.nodes[i], found.edges[i]}));
      }
    }
  }

  static void check_diff(const Table& left, const Table& right, const Rows& left_rows,
                         const Rows& right_rows) {
    std::map<std::string, std::pair<Ordinal, Ordinal>> changed;
    const auto note = [&](const Rows& rows, const Rows& others, bool is_left) {
      for (const auto& [ordinal, row] : rows) {
        if (const auto other = others.find(ordinal);
            other != others.end() && other->second == row) {
          continue;
        }
        auto& sides = changed.try_emplace(row.id, kNoOrdinal, kNoOrdinal).first->second;
        (is_left ? sides.first : sides.second) = ordinal;
      }
    };
    note(left_rows, right_rows, true);
    note(right_rows, left_rows, false);
    for (const DiffCandidate& candidate : must(diff_candidates(left, right))) {
      const auto expected = changed.find(candidate.id);
      if (expected == changed.end()) {
        ASSERT_EQ(candidate.left, candidate.right);
        continue;
      }
      ASSERT_EQ(std::pair(candidate.left, candidate.right), expected->second);
      changed.erase(expected);
    }
    ASSERT_TRUE(changed.empty());
  }

  std::mt19937_64 random_;
  std::shared_ptr<Environment> environment_;
  std::shared_ptr<ObjectStore> objects_;
  size_t cache_bytes_;
  Snapshot snapshot_;
  Snapshot replica_;  // follows the recorded changes, and never folds
  EntityTypePtr item_;
  EntityTypePtr link_;
  Version version_ = 0;
  Rows items_;
  Rows links_;
  std::set<std::string> erased_names_;
  size_t next_name_ = 0;
};

class TableModels : public ::testing::TestWithParam<Medium> {};
INSTANTIATE_TEST_SUITE_P(Each, TableModels, ::testing::Values(Medium::kRemote, Medium::kLocal));

TEST_P(TableModels, SmallTablesAgreeAtEveryStep) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    TableModel model(seed, seed % 2 == 0 ? 1 << 24 : 20000, GetParam());
    for (int step = 0; step < 50 && !HasFailure(); ++step) {
      model.step(3);
      model.check();
    }
  }
}

TEST_P(TableModels, TablesOfManyPagesAgree) {
  TableModel model(11, 1 << 28, GetParam());
  for (int step = 0; step < 24 && !HasFailure(); ++step) {
    model.step(2500);
    if (step % 8 == 7) model.check();
  }
}

TEST_P(TableModels, TablesThatOutgrowTheCacheAgree) {
  TableModel model(12, 1 << 19, GetParam());
  for (int step = 0; step < 6; ++step) {
    model.load(2000);
    model.step(1);
  }
  model.check();
}

}  // namespace
}  // namespace omnigraph
