#include "transfer/export/export.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "base/strings.h"
#include "base/thread_pool.h"
#include "blob/blob_value.h"
#include "table/segment_stack.h"
#include "text/spellings.h"
#include "transfer/export/line_sorter.h"
#include "write/constraints.h"

namespace omnigraph {
namespace {

constexpr size_t kExportPieceBytes = 256 * kKiB;
// Each may come to need a temporary file.
constexpr size_t kMostTablesReadTogether = 256;
// In a line that waits to be sorted, stands for a Blob object's content. The size of the reference,
// as one byte, and the reference follow. JSON text never holds this byte.
constexpr char kBlobMark = '\0';

// Writes sorted lines in large pieces, with the content of Blob objects read as it is due.
class ExportOutput final : private ByteSink {
 public:
  ExportOutput(ObjectStore& store, const Interrupt& interrupt, ByteSink& out)
      : store_(store), interrupt_(interrupt), out_(out) {}

  Status add_line(std::string_view line) {
    for (size_t mark = 0; (mark = line.find(kBlobMark)) != std::string_view::npos;) {
      piece_ += line.substr(0, mark);
      const std::string_view reference =
          line.substr(mark + 2, static_cast<uint8_t>(line[mark + 1]));
      const Blob blob = OG_TRY(Blob::decode(reference));
      OG_TRY(blob.read(store_, {0, blob.size()}, *this, interrupt_));
      piece_ += to_base64(std::exchange(unencoded_, {}));
      line.remove_prefix(mark + 2 + reference.size());
    }
    piece_ += line;
    return flush_at(kExportPieceBytes);
  }

  Status flush_at(size_t bytes) {
    if (piece_.size() < bytes) return {};
    OG_TRY(interrupt_.check());
    OG_TRY(out_.write(piece_));
    piece_.clear();
    return {};
  }

 private:
  // Takes a Blob's bytes. Base64 pads whatever is not a multiple of three, so the rest waits.
  Status write(std::string_view bytes) override {
    unencoded_ += bytes;
    const size_t whole = unencoded_.size() / 3 * 3;
    piece_ += to_base64(std::string_view(unencoded_).substr(0, whole));
    unencoded_.erase(0, whole);
    return flush_at(kExportPieceBytes);
  }

  ObjectStore& store_;
  const Interrupt& interrupt_;
  ByteSink& out_;
  std::string piece_;
  std::string unencoded_;
};

Result<std::vector<const EntityType*>> exported_types(const Schema& schema,
                                                      const std::vector<std::string>& names) {
  std::vector<const EntityType*> types;
  std::vector<std::string> known;
  for (const EntityTypePtr& type : schema.types) {
    if (names.empty()) types.push_back(type.get());
    known.push_back(type->name);
  }
  for (const std::string& name : names) {
    const EntityType* type = schema.find_table(name);
    if (type == nullptr) {
      return fail(Reason::kInvalidInput, "unknown export type {}{}", in_quotes(name),
                  did_you_mean(name, known));
    }
    types.push_back(type);
    if (const EntityType* edge = schema.find_edge(name)) types.push_back(edge);
  }
  std::ranges::sort(types, {},
                    [](const EntityType* type) { return std::tie(type->kind, type->name); });
  types.erase(std::unique(types.begin(), types.end()), types.end());
  return types;
}

// Whether this is a Date or a DateTime, or a list of them, that a load would take as counts.
bool loads_as_counts(const Value& value, Scalar scalar) {
  if (scalar != Scalar::kDate && scalar != Scalar::kDateTime) return false;
  if (value.kind() != Value::Kind::kList) {
    return value.is_null() || may_be_written_as_count(value.as_int(), scalar);
  }
  return std::ranges::all_of(value.as_list(),
                             [&](const Value& item) { return loads_as_counts(item, scalar); });
}

// Makes the lines of a table's row groups. Safe to share between threads.
class ExportLines {
 public:
  ExportLines(const Snapshot& snapshot, const EntityType& type, Encoding encoding)
      : snapshot_(snapshot),
        type_(type),
        table_(snapshot.table(type.id)),
        encoding_(encoding),
        has_id_in_data_(encoding != Encoding::kGq2 && !type.index_of("id")) {}

  Result<std::string> of_row_group(size_t index) const {
    const RowGroup row_group = OG_TRY(table_.row_group(index));
    Cells cells;
    cells.ids = OG_TRY(table_.read(row_group, kIdColumn));
    if (type_.is_edge()) {
      cells.sources = OG_TRY(endpoint_ids(row_group, kSourceColumn, type_.source));
      cells.targets = OG_TRY(endpoint_ids(row_group, kTargetColumn, type_.target));
    }
    for (const Property& property : type_.properties) {
      cells.properties.push_back(OG_TRY(table_.read(row_group, property.column)));
    }
    std::string lines;
    std::string line;
    for (size_t row = 0; row < row_group.ordinals.size(); ++row) {
      OG_TRY(write_line(cells, row, line));
      LineSorter::append_line(lines, cells.ids->bytes[row], line);
    }
    lines.shrink_to_fit();
    return lines;
  }

 private:
  struct Cells {
    ColumnPtr ids;
    Column sources;
    Column targets;
    std::vector<ColumnPtr> properties;
  };

  Result<Column> endpoint_ids(const RowGroup& row_group, ColumnId end, TypeId nodes) const {
    const ColumnPtr words = OG_TRY(table_.read(row_group, end));
    const std::vector<Ordinal> ordinals(words->words.begin(), words->words.end());
    return snapshot_.table(nodes).gather(kIdColumn, ordinals);
  }

  // Names of types and properties need no escaping.
  static void write_key(std::string& line, std::string_view name) {
    line.append(line.back() == '{' ? "\"" : ",\"").append(name).append("\":");
  }
  static void write_member(std::string& line, std::string_view name, std::string_view text) {
    write_key(line, name);
    write_json_string(line, text);
  }

  Status write_line(const Cells& cells, size_t row, std::string& line) const {
    line = "{";
    write_member(line, type_.is_edge() ? "edge" : "type", type_.name);
    if (!has_id_in_data_) write_member(line, "id", cells.ids->bytes[row]);
    if (type_.is_edge()) {
      write_member(line, "from", cells.sources.bytes[row]);
      write_member(line, "to", cells.targets.bytes[row]);
    }
    line += ",\"data\":{";
    if (has_id_in_data_) write_member(line, "id", cells.ids->bytes[row]);
    for (size_t index = 0; index < type_.properties.size(); ++index) {
      const Status written = write_property(index, *cells.properties[index], row, line);
      if (written) continue;
      return Failure(written.error().within(
          fmt::format("cannot export {} {}", type_.name, in_quotes(cells.ids->bytes[row]))));
    }
    line += "}}\n";
    return {};
  }

  Status write_property(size_t index, const Column& column, size_t row, std::string& line) const {
    const Property& property = type_.properties[index];
    // A null that was left out would be loaded as the default.
    if (column.is_null(row) && encoding_ == Encoding::kGq2 && property.default_value.is_null()) {
      return {};
    }
    write_key(line, property.name);
    const bool tags_blob =
        encoding_ == Encoding::kTagged && property.type.is(Scalar::kBlob) && !column.is_null(row);
    if (tags_blob) line += R"({"$blob":)";
    if (column.is_null(row)) {
      line += "null";
    } else if (property.type.is(Scalar::kString)) {
      write_json_string(line, column.bytes[row]);
    } else if (property.type.is(Scalar::kBlob) && blob_object_of(column.bytes[row])) {
      const std::string_view reference = column.bytes[row];
      line.append("\"base64:").append(1, kBlobMark).append(1, static_cast<char>(reference.size()));
      line.append(reference).append(1, '"');
    } else if (property.type.is(Scalar::kBlob)) {
      write_json_string(line, OG_TRY(blob_to_text(snapshot_.store(), column.bytes[row])));
    } else {
      const Value value = column.value(row, property.type);
      OG_TRY(check_finite(type_, property, value));
      const bool as_counts =
          encoding_ == Encoding::kClassic && loads_as_counts(value, property.type.scalar);
      write_value_json(line, value, as_counts ? counts_ : property.type, encoding_);
    }
    if (tags_blob) line += '}';
    return {};
  }

  const Snapshot& snapshot_;
  const EntityType& type_;
  const Table& table_;
  Encoding encoding_;
  bool has_id_in_data_;
  Type counts_{.scalar = Scalar::kI64};
};

Status read_table(const Snapshot& snapshot, const EntityType& type, const ExportOptions& options,
                  LineSorter& sorter) {
  const ExportLines lines(snapshot, type, options.encoding);
  const size_t row_group_count = snapshot.table(type.id).row_group_count();
  const size_t row_groups_at_once = 2 * worker_count();
  for (size_t first = 0; first < row_group_count; first += row_groups_at_once) {
    OG_TRY(options.interrupt.check());
    std::vector<std::string> row_groups(std::min(row_groups_at_once, row_group_count - first));
    OG_TRY(snapshot.store().threads().parallel_for(
        row_groups.size(), [&](size_t index, size_t) -> Status {
          row_groups[index] = OG_TRY(lines.of_row_group(first + index));
          return {};
        }));
    for (std::string& row_group : row_groups) OG_TRY(sorter.add(std::move(row_group)));
  }
  return {};
}

// Roughly what a table's lines take. A table for which that is too little is sorted in a file.
uint64_t memory_to_export(const Table& table, const ExportOptions& options) {
  constexpr uint64_t kLineOverheadBytes = 128;
  constexpr uint64_t kUsualCompression = 4;
  uint64_t bytes = table.row_count() * kLineOverheadBytes;
  for (const SegmentPtr& segment : table.segments().all()) {
    bytes += segment->ref().size_bytes * kUsualCompression;
  }
  return std::max<uint64_t>({bytes, options.memory_bytes / kMostTablesReadTogether, 1});
}

// Reads the tables side by side, dividing the memory by their `sizes`, and writes them in order.
Status export_tables(const Snapshot& snapshot, std::span<const EntityType* const> types,
                     std::span<const uint64_t> sizes, const ExportOptions& options, ByteSink& out) {
  const uint64_t total = std::reduce(sizes.begin(), sizes.end());
  std::deque<LineSorter> sorters;
  for (const uint64_t size : sizes) {
    sorters.emplace_back(size == total ? options.memory_bytes
                                       : options.memory_bytes / total * size);
  }
  ObjectStore& store = snapshot.store().objects();
  OG_TRY(store.overlap(types.size(), [&](size_t index) {
    return read_table(snapshot, *types[index], options, sorters[index]);
  }));
  ExportOutput output(store, options.interrupt, out);
  for (LineSorter& sorter : sorters) {
    OG_TRY(sorter.finish([&](std::string_view line) { return output.add_line(line); }));
  }
  return output.flush_at(1);
}

}  // namespace

Result<uint64_t> export_rows(const Snapshot& snapshot, const ExportOptions& options,
                             ByteSink& out) {
  const SchemaPtr schema = options.visibility.narrow(snapshot.shared_schema());
  const std::vector<const EntityType*> types = OG_TRY(exported_types(*schema, options.types));
  uint64_t rows = 0;
  std::vector<uint64_t> sizes;
  for (const EntityType* type : types) {
    rows += snapshot.table(type->id).row_count();
    sizes.push_back(memory_to_export(snapshot.table(type->id), options));
  }
  const bool is_local = snapshot.store().objects().directory().has_value();
  for (size_t first = 0, count = 0; first < types.size(); first += count) {
    count = is_local ? 1 : count_within(std::span(sizes).subspan(first), options.memory_bytes);
    OG_TRY(export_tables(snapshot, std::span(types).subspan(first, count),
                         std::span(sizes).subspan(first, count), options, out));
  }
  return rows;
}

}  // namespace omnigraph
