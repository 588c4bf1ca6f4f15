#include "history/diff/row_change.h"

#include <algorithm>

#include "blob/blob_value.h"

namespace omnigraph {
namespace {

size_t listed_size_of(const Value& value) {
  constexpr size_t kNumberBytes = 11;
  switch (value.kind()) {
    case Value::Kind::kString: return value.as_string().size() + 3;
    case Value::Kind::kVector: return value.as_vector().size() * kNumberBytes;
    case Value::Kind::kList: {
      size_t bytes = 2;
      for (const Value& item : value.as_list()) bytes += listed_size_of(item);
      return bytes;
    }
    default: return kNumberBytes;
  }
}

size_t listed_size_of(const std::optional<RowImage>& image) {
  if (!image) return 0;
  constexpr size_t kFrameBytes = 48;
  size_t bytes = kFrameBytes + image->row.source_id.size() + image->row.target_id.size();
  for (size_t place = 0; place < image->row.values.size(); ++place) {
    const Property& property = image->type->properties[place];
    const size_t value = listed_size_of(image->row.values[place]);
    bytes += property.name.size() + 3 + (property.type.is(Scalar::kBlob) ? value * 4 / 3 : value);
  }
  return bytes;
}

}  // namespace

Result<RowImage> RowImage::of(EntityTypePtr type, Entity row, SegmentStore& blobs) {
  for (size_t place = 0; place < row.values.size(); ++place) {
    Value& value = row.values[place];
    if (type->properties[place].type.is(Scalar::kBlob) && value.kind() == Value::Kind::kString) {
      value = OG_TRY(listed_blob(blobs, value));
    }
  }
  return RowImage{std::move(type), std::move(row)};
}

size_t RowChange::size_bytes() const {
  constexpr size_t kFrameBytes = 96;
  return kFrameBytes + type->name.size() + id.size() + listed_size_of(before) +
         listed_size_of(after);
}

EntityTypePtr find_shared_type(const Schema& schema, TypeId id) {
  const auto found = std::ranges::find(schema.types, id, &EntityType::id);
  return found != schema.types.end() ? *found : nullptr;
}

}  // namespace omnigraph
