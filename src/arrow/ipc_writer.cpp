#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "arrow/flatbuffer.h"
#include "arrow/ipc.h"
#include "arrow/ipc_layout.h"
#include "base/bytes.h"

namespace omnigraph {
namespace {

using namespace arrow_ipc;

FlatValue flat_metadata(std::string_view key, std::string_view value) {
  return FlatValue::tables({FlatValue::table({FlatValue::text(key), FlatValue::text(value)})});
}

std::pair<TypeTag, std::vector<FlatValue>> flat_type(const ArrowField& field) {
  const auto number = &FlatValue::number;
  const int64_t width = field.width;
  switch (field.kind) {
    case ArrowKind::kNull: return {kNullTag, {}};
    case ArrowKind::kBool: return {kBoolTag, {}};
    case ArrowKind::kInt: return {kIntTag, {number(8 * width), number(1)}};
    case ArrowKind::kUInt: return {kIntTag, {number(8 * width), number(0)}};
    case ArrowKind::kFloat: return {kFloatTag, {number(std::countr_zero(field.width) - 1)}};
    case ArrowKind::kDecimal: return {kDecimalTag, {number(38), number(field.scale), number(128)}};
    case ArrowKind::kDate: return {kDateTag, {number(width == 4 ? 0 : 1)}};
    case ArrowKind::kTimestamp:
      return {kTimestampTag,
              {number(field.scale / 3), field.is_utc ? FlatValue::text("UTC") : FlatValue()}};
    case ArrowKind::kText: return {kTextTag, {}};
    case ArrowKind::kBinary: return {kBinaryTag, {}};
    case ArrowKind::kList: return {kListTag, {}};
    case ArrowKind::kFixedList: return {kFixedListTag, {number(width)}};
    case ArrowKind::kStruct: break;
  }
  return {kStructTag, {}};
}

FlatValue flat_children(const ArrowField& parent) {
  std::vector<FlatValue> fields;
  fields.reserve(parent.children.size());
  for (const ArrowField& field : parent.children) {
    auto [tag, type] = flat_type(field);
    fields.push_back(FlatValue::table(
        {FlatValue::text(field.name), FlatValue::number(1), FlatValue::number(tag),
         FlatValue::table(std::move(type)), FlatValue(), flat_children(field),
         field.is_json ? flat_metadata(kArrowExtensionKey, kArrowJsonExtension) : FlatValue()}));
  }
  return FlatValue::tables(std::move(fields));
}

void write_message_head(std::string& out, MessageTag tag, FlatValue header, int64_t body_bytes) {
  const std::string head = FlatValue::table({FlatValue::number(kVersion), FlatValue::number(tag),
                                             std::move(header), FlatValue::number(body_bytes)})
                               .finish();
  out += kArrowMessageStart;
  ByteWriter(out).fixed(static_cast<uint32_t>(head.size()));
  out += head;
}

size_t padding_after(std::string_view buffer) { return (8 - buffer.size() % 8) % 8; }

}  // namespace

ArrowBatchMessage::ArrowBatchMessage(const ArrowField& schema, const ArrowColumn& batch) {
  add_children(schema, batch);
  write_message_head(head_, kBatchMessage,
                     FlatValue::table({FlatValue::number(static_cast<int64_t>(batch.length)),
                                       FlatValue::pairs(nodes_), FlatValue::pairs(places_)}),
                     static_cast<int64_t>(body_bytes_));
}

void ArrowBatchMessage::add_children(const ArrowField& parent, const ArrowColumn& rows) {
  for (size_t index = 0; index < parent.children.size(); ++index) {
    const ArrowField& field = parent.children[index];
    const ArrowColumn& column = rows.children[index];
    nodes_.push_back(static_cast<int64_t>(column.length));
    nodes_.push_back(static_cast<int64_t>(column.null_count()));
    if (field.kind == ArrowKind::kNull) continue;
    add_buffer(packed_.emplace_back(arrow_validity(column)));
    if (field.has_offsets()) {
      add_buffer({reinterpret_cast<const char*>(column.offsets.data()),
                  column.offsets.size() * sizeof(int32_t)});
    }
    if (field.kind == ArrowKind::kBool) {
      add_buffer(packed_.emplace_back(arrow_booleans(column)));
    } else if (field.has_fixed_width() || field.has_bytes()) {
      add_buffer(column.values);
    }
    add_children(field, column);
  }
}

void ArrowBatchMessage::add_buffer(std::string_view buffer) {
  buffers_.push_back(buffer);
  places_.push_back(static_cast<int64_t>(body_bytes_));
  places_.push_back(static_cast<int64_t>(buffer.size()));
  body_bytes_ += buffer.size() + padding_after(buffer);
}

std::vector<std::string_view> ArrowBatchMessage::copy_to(char* out) const {
  std::vector<std::string_view> copies;
  copies.reserve(buffers_.size());
  out += head_.copy(out, head_.size());
  for (const std::string_view buffer : buffers_) {
    copies.emplace_back(out, buffer.size());
    out += buffer.copy(out, buffer.size());
    out = std::fill_n(out, padding_after(buffer), '\0');
  }
  return copies;
}

void write_arrow_head(std::string& out, const ArrowHead& head) {
  FlatValue metadata = head.result.empty() ? FlatValue() : flat_metadata(kResultKey, head.result);
  write_message_head(
      out, kSchemaMessage,
      FlatValue::table({FlatValue(), flat_children(head.schema), std::move(metadata)}), 0);
}

void write_arrow_batch(std::string& out, const ArrowField& schema, const ArrowColumn& batch) {
  const ArrowBatchMessage message(schema, batch);
  out.resize(out.size() + message.size());
  message.copy_to(out.data() + out.size() - message.size());
}

}  // namespace omnigraph
