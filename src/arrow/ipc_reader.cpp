#include <algorithm>
#include <utility>

#include "arrow/flatbuffer.h"
#include "arrow/ipc.h"
#include "arrow/ipc_layout.h"
#include "base/bytes.h"
#include "base/limits.h"
#include "base/memory_budget.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

using namespace arrow_ipc;

// Beyond these, each row needs a bit, and each value an eighth of one, which leaves room for
// hundreds of columns that are all null.
constexpr uint64_t kMostValuesWithoutBytes = 1 << 22;
constexpr uint64_t kMostRowsPerByte = 8;
constexpr uint64_t kMostValuesPerByte = 64;
// Each is unpacked to a byte or two.
constexpr uint64_t kMostValuesInBatch = 1 << 30;

Failure damaged_arrow() { return fail(Reason::kInvalidInput, "the Arrow data is damaged"); }

Failure unread_arrow(std::string_view what) {
  return fail(Reason::kInvalidInput,
              "{}, which a load does not read; open the file in Python, and load that table", what);
}

// It refers to itself, so it stays where it is made.
struct OpenMessage {
  explicit OpenMessage(std::string_view message) : OpenMessage(ByteReader(message)) {}
  OpenMessage(const OpenMessage&) = delete;
  OpenMessage& operator=(const OpenMessage&) = delete;

  bool is(MessageTag tag) const { return root.number<uint8_t>(kMessageTag) == tag; }

  bool is_damaged = false;
  std::string_view head;
  std::string_view body;
  FlatTable root;
  FlatTable header;

 private:
  explicit OpenMessage(ByteReader in)
      : head(in.raw(in.fixed<uint64_t>() >> 32)),
        body(in.rest()),
        root(FlatTable::root(head, is_damaged)),
        header(root.table(kMessageHeader)) {}
};

class FieldReader {
 public:
  explicit FieldReader(size_t head_bytes) : room_bytes_(4 * head_bytes) {}

  Status read_children(const FlatTable& parent, size_t member, size_t depth, ArrowField& into) {
    if (depth > kMaxArrowNesting) return over_limit("Arrow nesting", kMaxArrowNesting, depth);
    const size_t count = parent.table_count(member);
    for (size_t index = 0; index < count; ++index) {
      const FlatTable table = parent.table(member, index);
      const std::string_view name = table.items(kFieldName);
      OG_TRY(spend(name.size() + 32));
      if (!is_utf8(name)) return damaged_arrow();
      ArrowField& field = into.children.emplace_back(ArrowField{std::string(name)});
      if (table.has(kFieldDictionary)) {
        return unread_arrow(fmt::format("column {} has a dictionary", in_quotes(name)));
      }
      const bool is_known = read_type(table, field);
      field.is_json =
          OG_TRY(find(table, kFieldMetadata, kArrowExtensionKey)) == kArrowJsonExtension;
      OG_TRY(read_children(table, kFieldChildren, depth + 1, field));
      if (!is_known || !field.is_valid()) {
        return unread_arrow(fmt::format("column {} has a rare type or layout", in_quotes(name)));
      }
    }
    return {};
  }

  Result<std::string_view> find(const FlatTable& table, size_t member, std::string_view key) {
    const size_t count = table.table_count(member);
    OG_TRY(spend(count));
    for (size_t index = 0; index < count; ++index) {
      const FlatTable pair = table.table(member, index);
      if (pair.items(0) == key) return pair.items(1);
    }
    return std::string_view();
  }

 private:
  // Tables may share their parts, so a short head could otherwise describe a huge schema.
  Status spend(size_t bytes) {
    if (bytes > room_bytes_) return damaged_arrow();
    room_bytes_ -= bytes;
    return {};
  }

  static bool read_type(const FlatTable& table, ArrowField& field) {
    const FlatTable type = table.table(kFieldType);
    const auto set = [&](ArrowKind kind, uint32_t width = 0) {
      field.kind = kind;
      field.width = width;
      return true;
    };
    switch (table.number<uint8_t>(kFieldTypeTag)) {
      case kNullTag: return set(ArrowKind::kNull);
      case kBoolTag: return set(ArrowKind::kBool, 1);
      case kIntTag:
        return set(type.number<uint8_t>(1) != 0 ? ArrowKind::kInt : ArrowKind::kUInt,
                   type.number<uint32_t>(0) / 8);
      case kFloatTag: return set(ArrowKind::kFloat, 2U << (type.number<uint16_t>(0) & 3));
      case kDecimalTag:
        field.scale = type.number<int32_t>(1);
        return set(ArrowKind::kDecimal, type.number<uint32_t>(2, 128) / 8);
      case kDateTag: return set(ArrowKind::kDate, type.number<uint16_t>(0, 1) == 0 ? 4 : 8);
      case kTimestampTag:
        field.scale = 3 * type.number<uint16_t>(0);
        field.is_utc = !type.items(1).empty();
        return set(ArrowKind::kTimestamp, 8);
      case kTextTag: return set(ArrowKind::kText);
      case kLargeTextTag: return set(ArrowKind::kText, 8);
      case kBinaryTag: return set(ArrowKind::kBinary);
      case kLargeBinaryTag: return set(ArrowKind::kBinary, 8);
      case kListTag: return set(ArrowKind::kList);
      case kLargeListTag: return set(ArrowKind::kList, 8);
      case kFixedListTag: return set(ArrowKind::kFixedList, type.number<uint32_t>(0));
      case kStructTag: return set(ArrowKind::kStruct);
      default: return false;
    }
  }

  size_t room_bytes_;
};

// The message must have passed ArrowExtent::add, which bounds the columns' lengths.
class BatchReader {
 public:
  explicit BatchReader(const OpenMessage& message)
      : body_(message.body),
        nodes_(message.header.items(kBatchNodes, 16)),
        places_(message.header.items(kBatchBuffers, 16)),
        unread_bytes_(body_.size()) {}

  // Each child must have at least `least_rows`.
  Status read_children(const ArrowField& parent, size_t least_rows, ArrowColumn& rows) {
    for (size_t index = 0; index < parent.children.size(); ++index) {
      OG_TRY(read(parent.children[index], rows.children[index]));
      if (rows.children[index].length < least_rows) return damaged_arrow();
    }
    return {};
  }

 private:
  Status read(const ArrowField& field, ArrowColumn& column) {
    const size_t length = column.length = nodes_.fixed<uint64_t>();
    const bool has_nulls = nodes_.fixed<uint64_t>() != 0;
    if (!nodes_.ok()) return damaged_arrow();
    if (field.kind == ArrowKind::kNull) {
      column.nulls.assign(length, 1);
      return {};
    }
    const std::string_view validity = OG_TRY(next_buffer(has_nulls ? (length + 7) / 8 : 0));
    column.nulls.resize(has_nulls ? length : 0);
    for (size_t row = 0; row < column.nulls.size(); ++row) {
      column.nulls[row] = arrow_bit(validity.data(), row) ? 0 : 1;
    }
    if (field.has_fixed_width()) return read_values(field, column);
    if (!field.has_offsets()) {
      return read_children(field, field.has_items() ? length * field.width : length, column);
    }
    OG_TRY(field.width == 8 ? read_offsets<int64_t>(column) : read_offsets<int32_t>(column));
    if (field.has_items()) return read_children(field, column.offsets.back(), column);
    column.values = OG_TRY(next_buffer(column.offsets.back()));
    if (field.kind == ArrowKind::kBinary || has_whole_characters(column)) return {};
    return fail(Reason::kInvalidInput, "column {} has text that is not UTF-8",
                in_quotes(field.name));
  }

  Status read_values(const ArrowField& field, ArrowColumn& column) {
    if (field.kind != ArrowKind::kBool) {
      column.values = OG_TRY(next_buffer(column.length * field.width));
      return {};
    }
    const std::string_view bits = OG_TRY(next_buffer((column.length + 7) / 8));
    column.values.resize(column.length);
    for (size_t row = 0; row < column.length; ++row) {
      column.values[row] = arrow_bit(bits.data(), row) ? 1 : 0;
    }
    return {};
  }

  template <typename Offset>
  Status read_offsets(ArrowColumn& column) {
    // A column with no rows may leave out its one offset.
    const size_t count = column.length == 0 ? 0 : column.length + 1;
    ByteReader in(OG_TRY(next_buffer(count * sizeof(Offset))));
    column.offsets.resize(column.length + 1);
    for (size_t index = 0; index < count; ++index) {
      const auto offset = in.fixed<Offset>();
      const int32_t least = index == 0 ? 0 : column.offsets[index - 1];
      if (offset < least || !std::in_range<int32_t>(offset)) return damaged_arrow();
      column.offsets[index] = static_cast<int32_t>(offset);
    }
    return {};
  }

  static bool has_whole_characters(const ArrowColumn& column) {
    const auto is_inside_character = [&](int32_t offset) {
      return (column.values[offset] & 0xC0) == 0x80;
    };
    if (is_utf8(std::string_view(column.values).substr(column.offsets.front())) &&
        std::ranges::none_of(column.offsets, is_inside_character)) {
      return true;
    }
    // Any bytes may lie under a null.
    for (size_t row = 0; row < column.length; ++row) {
      if (!column.is_null(row) && !is_utf8(column.bytes(row))) return false;
    }
    return true;
  }

  // Its first `size` bytes.
  Result<std::string_view> next_buffer(size_t size) {
    const auto offset = places_.fixed<uint64_t>();
    const auto length = places_.fixed<uint64_t>();
    if (!places_.ok() || offset > body_.size() || size > std::min(length, unread_bytes_) ||
        size > body_.size() - offset) {
      return damaged_arrow();
    }
    unread_bytes_ -= size;
    return body_.substr(offset, size);
  }

  std::string_view body_;
  ByteReader nodes_;
  ByteReader places_;
  uint64_t unread_bytes_;  // so that columns cannot multiply one buffer
};

}  // namespace

Result<std::string> read_arrow_message(ChunkReader& reader, size_t limit_bytes) {
  const auto peek = [&](uint64_t size) -> Result<std::string_view> {
    if (size > limit_bytes) return over_limit("bytes of an Arrow batch", limit_bytes, size);
    const std::string_view bytes = OG_TRY(reader.peek(size));
    if (bytes.size() == size) return bytes;
    return fail(Reason::kInvalidInput, "the Arrow data is cut short");
  };
  const std::string_view prefix = OG_TRY(peek(kPrefixBytes));
  if (!prefix.starts_with(kArrowMessageStart)) return damaged_arrow();
  if (prefix == kArrowEnd) {
    reader.skip(kPrefixBytes);
    return std::string();
  }
  uint64_t size = kPrefixBytes + (ByteReader(prefix).fixed<uint64_t>() >> 32);
  const std::string_view head = OG_TRY(peek(size));
  OpenMessage message(head);
  const auto body_bytes = message.root.number<int64_t>(kMessageBodyBytes);
  if (message.is_damaged || body_bytes < 0) return damaged_arrow();
  size += body_bytes;
  OG_TRY(peek(size));
  return OG_TRY(reader.next(size, [&](std::string_view) { return size; })).text;
}

Result<ArrowHead> read_arrow_head(std::string_view bytes) {
  OpenMessage message(bytes);
  if (!message.is(kSchemaMessage)) return damaged_arrow();
  if (message.header.number<uint16_t>(kSchemaIsBigEndian) != 0) {
    return unread_arrow("the Arrow data is big-endian");
  }
  ArrowHead head{.schema = {.kind = ArrowKind::kStruct}};
  FieldReader fields(message.head.size());
  const Status read = fields.read_children(message.header, kSchemaFields, 0, head.schema);
  head.result = OG_TRY(fields.find(message.header, kSchemaMetadata, kResultKey));
  if (message.is_damaged) return damaged_arrow();
  OG_TRY(read);
  return head;
}

Status ArrowExtent::add(std::string_view bytes) {
  OpenMessage message(bytes);
  const auto length = message.header.number<uint64_t>(kBatchLength);
  if (!message.is(kBatchMessage)) return damaged_arrow();
  if (message.header.has(kBatchCompression)) return unread_arrow("the Arrow data is compressed");
  ByteReader nodes(message.header.items(kBatchNodes, 16));
  if (message.is_damaged) return damaged_arrow();
  uint64_t count = 0;
  while (!nodes.at_end()) {
    count += std::min<uint64_t>(nodes.fixed<uint64_t>(), UINT32_MAX);
    nodes.raw(sizeof(uint64_t));  // the count of nulls
  }
  if (const uint64_t most = std::max(count, length); most > kMostValuesInBatch) {
    return over_limit("values in an Arrow batch", kMostValuesInBatch, most);
  }

  rows += length;
  values += count;
  body_bytes += message.body.size();
  const uint64_t most_rows = kMostValuesWithoutBytes + kMostRowsPerByte * body_bytes;
  const uint64_t most_values = kMostValuesWithoutBytes + kMostValuesPerByte * body_bytes;
  if (rows > most_rows) return over_limit("Arrow rows that are all null", most_rows, rows);
  if (values <= most_values) return {};
  return over_limit("values in Arrow columns that are all null", most_values, values);
}

Result<ArrowColumn> read_arrow_batch(const ArrowField& schema, std::string_view bytes) {
  ArrowExtent extent;
  OG_TRY(extent.add(bytes));
  // The buffers are copied, and a bit for a null or a Boolean becomes a byte.
  MemoryReservation memory;
  OG_TRY(memory.cover(extent.body_bytes + 2 * extent.values));
  ArrowColumn batch(schema);
  batch.length = extent.rows;
  OpenMessage message(bytes);
  OG_TRY(BatchReader(message).read_children(schema, batch.length, batch));
  return batch;
}

}  // namespace omnigraph
