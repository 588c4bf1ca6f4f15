#include "transfer/load/row_screen.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "table/adjacency.h"
#include "transfer/load/stored_endpoints.h"
#include "write/constraints.h"
#include "write/fingerprint_map.h"
#include "write/unique_check.h"

namespace omnigraph {
namespace {

// Leaving one row out can make another bad, and a made-up input could do that once a pass for ever.
constexpr int kMostScreeningPasses = 8;

using MaybeFault = std::optional<RowFault>;

// What the passes over the tables tell each other.
struct Screening {
  StagedInput& input;
  const Snapshot& snapshot;
  const LoadOptions& options;
  RowFaults& faults;
  uint64_t seed;
  std::map<TypeId, FingerprintMap> accepted_ids;
  std::map<TypeId, StringMap<uint64_t>> edge_counts;  // by source, for the types with @card
};

// A staged row, with the ordinals that it and its ends have in the snapshot.
struct ScreenedRow {
  const StagedRows& rows;
  uint32_t offset = 0;
  uint32_t number = 0;
  Ordinal existing = kNoOrdinal;
  Ordinal source = kNoOrdinal;
  Ordinal target = kNoOrdinal;

  std::string_view id() const { return rows.ids.bytes[offset]; }
  std::string_view end_id(ColumnId end) const {
    return (end == kSourceColumn ? rows.source_ids : rows.target_ids).bytes[offset];
  }
  Ordinal end_ordinal(ColumnId end) const { return end == kSourceColumn ? source : target; }
};

// One pass over one table.
class TableScreen {
 public:
  TableScreen(Screening& screening, StagedTable& staged)
      : screening_(screening),
        staged_(staged),
        type_(*staged.type),
        table_(screening.snapshot.table(type_.id)),
        mode_(screening.options.mode),
        keeps_stored_rows_(mode_ != LoadMode::kOverwrite && table_.row_count() > 0),
        ids_(screening.accepted_ids.insert_or_assign(type_.id, FingerprintMap(staged.rows_with_ids))
                 .first->second) {
    for (const Members& members : type_.uniques) {
      if (members == type_.key) continue;
      IndexDefinition index = table_.storage_layout().define_index(type_, members);
      for (IndexDefinition::Member& member : index.members) {
        if (member.column < kFirstPropertyColumn) member.layout = Layout::kBytes;
      }
      uniques_.push_back({&members, std::move(index), FingerprintMap(staged.row_count)});
    }
  }

  Status run() {
    const LoadTuning& tuning = screening_.options.tuning;
    resolver_ = OG_TRY(IdResolver::open(table_, staged_.rows_with_ids, tuning.id_map_bytes,
                                        screening_.seed, screening_.snapshot.store().threads()));
    if (type_.is_edge()) {
      endpoints_ =
          OG_TRY(StoredEndpoints::open(screening_.input, staged_, screening_.snapshot, tuning));
    }
    if (keeps_stored_rows_ && mode_ != LoadMode::kAppend && (!uniques_.empty() || has_card())) {
      OG_TRY(for_each_row([&](const ScreenedRow& row) { return note_replacement(row); }));
    }
    OG_TRY(for_each_row([&](const ScreenedRow& row) { return screen(row); }));
    if (has_card()) screening_.edge_counts[type_.id] = std::move(edge_counts_);
    return {};
  }

 private:
  struct Unique {
    const Members* members;
    IndexDefinition index;   // with the ends by id, since a new node has no ordinal yet
    FingerprintMap holders;  // staged rows
  };
  struct Tuple {
    Fingerprint fingerprint;
    std::vector<Ordinal> stored_holders;
  };

  bool has_card() const { return type_.cardinality != Cardinality{}; }

  // Those that are not left out, in order.
  Status for_each_row(const std::function<Status(const ScreenedRow&)>& visit) {
    for (const StagedTable::Part& part : staged_.parts) {
      OG_TRY(screening_.options.interrupt.check());
      StagedRows rows = OG_TRY(staged_.read(part));
      std::vector<Ordinal> existing(rows.size(), kNoOrdinal);
      StoredEndpoints::Ordinals ends{existing, existing};
      if (staged_.rows_with_ids > 0) existing = OG_TRY(resolver_->find(rows.ids.bytes));
      if (endpoints_) ends = OG_TRY(endpoints_->find(rows));
      if (lines_.size() == part.first_row) remember(rows);
      for (uint32_t offset = 0; offset < rows.size(); ++offset) {
        if (staged_.is_left_out(part.first_row + offset)) continue;
        OG_TRY(visit({rows, offset, part.first_row + offset, existing[offset], ends.sources[offset],
                      ends.targets[offset]}));
      }
    }
    return {};
  }

  // To name the earlier of two rows.
  void remember(const StagedRows& rows) {
    lines_.append_range(rows.lines, 0, rows.size());
    if (uniques_.empty()) return;
    for (const std::string_view id : rows.ids.bytes) row_ids_.append_copy(id);
  }

  // A row that replaces a stored one gives up that one's tuples and its place under @card, but has
  // the first claim on those that it keeps.
  Status note_replacement(const ScreenedRow& row) {
    if (row.existing == kNoOrdinal) return {};
    replaced_.insert(row.existing);
    if (has_card() &&
        OG_TRY(table_.gather(kSourceColumn, {&row.existing, 1})).words[0] != row.source) {
      moved_.insert(row.existing);
    }
    for (Unique& unique : uniques_) {
      const std::optional<Tuple> tuple = OG_TRY(tuple_of(row, unique));
      if (!tuple || std::ranges::count(tuple->stored_holders, row.existing) == 0) continue;
      Fingerprint& holder = unique.holders.slot(tuple->fingerprint);
      if (holder.row == Fingerprint::kNoRow) holder = tuple->fingerprint;
    }
    return {};
  }

  Status screen(const ScreenedRow& row) {
    const bool has_id = staged_.has_id(row.id());
    const Fingerprint id =
        has_id ? Fingerprint::of(row.id(), screening_.seed, row.number) : Fingerprint();
    MaybeFault fault = has_id ? id_fault(row, ids_.find(id)) : std::nullopt;
    if (!fault) fault = type_.is_edge() ? endpoint_fault(row) : too_few_edges(row);
    if (!fault) fault = missing_value(row);
    std::vector<std::optional<Tuple>> tuples;
    for (size_t index = 0; !fault && index < uniques_.size(); ++index) {
      tuples.push_back(OG_TRY(tuple_of(row, uniques_[index])));
      if (tuples.back()) fault = OG_TRY(unique_fault(row, uniques_[index], *tuples.back()));
    }
    if (!fault && has_card()) fault = OG_TRY(count_edge(row));
    if (fault) {
      staged_.leave_out(row.number);
      const Column& texts = row.rows.texts;
      return screening_.faults.add(*fault, texts.size() == 0 ? "" : texts.bytes[row.offset],
                                   lines_.words[row.number]);
    }
    if (has_id) ids_.slot(id) = id;
    for (size_t index = 0; index < tuples.size(); ++index) {
      if (!tuples[index]) continue;
      uniques_[index].holders.slot(tuples[index]->fingerprint) = tuples[index]->fingerprint;
    }
    return {};
  }

  Error as_repeat_of(uint32_t earlier, const Error& error) const {
    return error.within(fmt::format("repeats line {}", lines_.words[earlier]));
  }

  MaybeFault id_fault(const ScreenedRow& row, uint32_t earlier) const {
    if (earlier == Fingerprint::kNoRow) {
      if (mode_ != LoadMode::kAppend || row.existing == kNoOrdinal) return std::nullopt;
      return RowFault{FaultKind::kKeyConflict, type_.name, key_conflict(type_, row.id())};
    }
    if (type_.key.empty()) {
      return RowFault{FaultKind::kKeyConflict, type_.name,
                      as_repeat_of(earlier, key_conflict(type_, row.id()))};
    }
    return RowFault{FaultKind::kNotUnique, type_.name,
                    as_repeat_of(earlier, unique_violation(type_, type_.key, row.id(), row.id()))};
  }

  MaybeFault endpoint_fault(const ScreenedRow& row) const {
    for (const auto& [end, nodes] :
         {std::pair(kSourceColumn, type_.source), {kTargetColumn, type_.target}}) {
      const auto loaded = screening_.accepted_ids.find(nodes);
      const bool is_in_input = loaded != screening_.accepted_ids.end();
      const bool is_overwritten = is_in_input && mode_ == LoadMode::kOverwrite;
      if (!is_overwritten && row.end_ordinal(end) != kNoOrdinal) continue;
      if (is_in_input && loaded->second.find(Fingerprint::of(row.end_id(end), screening_.seed)) !=
                             Fingerprint::kNoRow) {
        continue;
      }
      return RowFault{FaultKind::kMissingEndpoint, type_.name,
                      missing_endpoint(*screening_.input.schema, type_, end, row.end_id(end))};
    }
    return std::nullopt;
  }

  // Of a new node. The edges of the input are counted after it, so they are known from the second
  // pass on.
  MaybeFault too_few_edges(const ScreenedRow& row) const {
    if (row.existing != kNoOrdinal) return std::nullopt;
    for (const EntityTypePtr& edge : screening_.input.schema->types) {
      if (edge->cardinality.minimum == 0 || edge->source != type_.id) continue;
      uint64_t count = 0;
      if (screening_.input.find(edge->id) != nullptr) {
        const auto counts = screening_.edge_counts.find(edge->id);
        if (counts == screening_.edge_counts.end()) continue;
        const auto found = counts->second.find(row.id());
        if (found != counts->second.end()) count = found->second;
      }
      if (count >= edge->cardinality.minimum) continue;
      return RowFault{FaultKind::kCardinality, edge->name,
                      cardinality_violation(*edge, row.id(), count)};
    }
    return std::nullopt;
  }

  // That an upsert leaves out of a new row.
  MaybeFault missing_value(const ScreenedRow& row) const {
    if (mode_ != LoadMode::kUpsert || row.existing != kNoOrdinal) return std::nullopt;
    for (size_t index = 0; index < type_.properties.size(); ++index) {
      const Property& property = type_.properties[index];
      if (!property.must_be_given() || row.rows.is_given(row.offset, index)) continue;
      const Error missing = RowChecker(type_).check(index, Value()).error();
      return RowFault{FaultKind::kBadValue, fmt::format("{}.{}", type_.name, property.name),
                      missing.with("property", property.name)};
    }
    return std::nullopt;
  }

  // As the row would be stored. An end that is not stored yet is null, so no stored edge has it.
  Result<Value> value_of(const ScreenedRow& row, ColumnId member) const {
    const std::optional<size_t> index = type_.index_of(member);
    if (!index) {
      const Ordinal end = row.end_ordinal(member);
      return end == kNoOrdinal ? Value() : Value(int64_t{end});
    }
    const Type& type = type_.properties[*index].type;
    if (row.rows.is_given(row.offset, *index) || row.existing == kNoOrdinal) {
      return row.rows.properties[*index].value(row.offset, type);
    }
    return OG_TRY(table_.gather(member, {&row.existing, 1})).value(0, type);
  }

  Result<std::optional<Tuple>> tuple_of(const ScreenedRow& row, const Unique& unique) const {
    const Members& members = *unique.members;
    std::vector<Value> values;
    for (const ColumnId member : members) values.push_back(OG_TRY(value_of(row, member)));
    std::string cell;
    const auto cell_of = [&](size_t at) -> Cell {
      if (members[at] < kFirstPropertyColumn) return {false, 0, row.end_id(members[at])};
      if (values[at].is_null()) return {};
      if (unique.index.members[at].layout == Layout::kWords) return {false, word_of(values[at])};
      return {false, 0, bytes_of(values[at], cell)};
    };
    std::string key;
    const auto print = tuple_fingerprint(unique.index, cell_of, screening_.seed, row.number, key);
    if (!print) return std::nullopt;
    if (!keeps_stored_rows_) return Tuple{*print};
    return Tuple{*print, OG_TRY(tuple_holders(table_, members, values))};
  }

  Result<MaybeFault> unique_fault(const ScreenedRow& row, const Unique& unique,
                                  const Tuple& tuple) const {
    const uint32_t rival = unique.holders.find(tuple.fingerprint);
    if (rival != Fingerprint::kNoRow && rival != row.number) {
      const Error error = unique_violation(type_, *unique.members, row.id(), row_ids_.bytes[rival]);
      return RowFault{FaultKind::kNotUnique, type_.name, as_repeat_of(rival, error)};
    }
    for (const Ordinal holder : tuple.stored_holders) {
      if (replaced_.contains(holder)) continue;
      const std::string holder_id = OG_TRY(table_.id_of(holder));
      return RowFault{FaultKind::kNotUnique, type_.name,
                      unique_violation(type_, *unique.members, row.id(), holder_id)};
    }
    return std::nullopt;
  }

  // Counts the edge, unless that would pass the maximum.
  Result<MaybeFault> count_edge(const ScreenedRow& row) {
    const std::string_view source_id = row.end_id(kSourceColumn);
    const auto [entry, is_new] = edge_counts_.try_emplace(std::string(source_id), 0);
    uint64_t& count = entry->second;
    if (is_new && keeps_stored_rows_ && row.source != kNoOrdinal) {
      AdjacencyReader reader(table_, Direction::kForward, true);
      const Neighbors stored = OG_TRY(reader.of(row.source));
      count =
          std::ranges::count_if(stored.edges, [&](Ordinal edge) { return !moved_.contains(edge); });
    }
    if (replaced_.contains(row.existing) && !moved_.contains(row.existing)) return std::nullopt;
    if (count >= type_.cardinality.maximum.value_or(UINT64_MAX)) {
      return RowFault{FaultKind::kCardinality, type_.name,
                      cardinality_violation(type_, source_id, count + 1)};
    }
    ++count;
    return std::nullopt;
  }

  Screening& screening_;
  StagedTable& staged_;
  const EntityType& type_;
  const Table& table_;
  LoadMode mode_;
  bool keeps_stored_rows_;
  FingerprintMap& ids_;
  std::optional<IdResolver> resolver_;
  std::optional<StoredEndpoints> endpoints_;
  std::vector<Unique> uniques_;
  Column lines_;
  Column row_ids_{Layout::kBytes};
  HashSet<Ordinal> replaced_;
  HashSet<Ordinal> moved_;  // replaced by an edge from another source
  StringMap<uint64_t> edge_counts_;
};

}  // namespace

Status screen_rows(StagedInput& input, const Snapshot& snapshot, const LoadOptions& options,
                   RowFaults& faults) {
  const bool has_minimum = std::ranges::any_of(
      input.schema->types, [](const EntityTypePtr& type) { return type->cardinality.minimum > 0; });
  // A stored row comes back, with its tuples and its place, if its replacement is left out.
  const bool may_revive = std::ranges::any_of(input.tables, [&](const StagedTable& table) {
    return merges_rows(options.mode) && table.rows_with_ids > 0 &&
           (!table.type->uniques.empty() || table.type->cardinality != Cardinality{});
  });
  Screening screening{input, snapshot, options, faults, snapshot.store().environment().random()};
  for (int pass = 0; pass < kMostScreeningPasses; ++pass) {
    const uint64_t count_before = faults.count();
    for (StagedTable& table : input.tables) OG_TRY(TableScreen(screening, table).run());
    const bool found_more = faults.count() > count_before;
    if (found_more ? !has_minimum && !may_revive : pass > 0 || !has_minimum) break;
  }
  return {};
}

}  // namespace omnigraph
