#include "query/exec/row_queue.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "segment/word_codec.h"

namespace omnigraph {

void HeldBatch::pack() {
  ByteWriter out(packed_ordinals);
  for (Binding& binding : rows.bindings) {
    const std::vector<Ordinal> ordinals = std::exchange(binding.ordinals, {});
    out.varint(ordinals.size());
    if (!ordinals.empty())
      encode_words(std::vector<int64_t>(ordinals.begin(), ordinals.end()), out);
  }
  packed_ordinals.shrink_to_fit();
}

void HeldBatch::unpack() {
  if (packed_ordinals.empty()) return;
  const std::string packed = std::exchange(packed_ordinals, {});
  ByteReader in(packed);
  for (Binding& binding : rows.bindings) {
    binding.ordinals.resize(in.varint());
    if (!binding.ordinals.empty()) decode_words(in, binding.ordinals);
  }
  OG_ASSERT(in.ok());
}

Batch RowQueue::take(size_t most) {
  size_t wanted = std::min<uint64_t>(most, left_);
  left_ -= wanted;
  // Most results are one small part.
  if (wanted > 0 && row_ == 0 && parts_[part_].rows.size == wanted) {
    parts_[part_].unpack();
    return std::exchange(parts_[part_++].rows, {});
  }
  std::vector<Batch> pieces;
  while (wanted > 0) {
    parts_[part_].unpack();
    Batch& rows = parts_[part_].rows;
    const size_t size = rows.size;
    const size_t count = std::min(wanted, size - row_);
    pieces.push_back(count == size ? std::exchange(rows, {}) : rows.select(row_range(row_, count)));
    wanted -= count;
    row_ += count;
    if (row_ < size) break;
    rows = Batch();
    ++part_;
    row_ = 0;
  }
  return concatenate(std::move(pieces));
}

}  // namespace omnigraph
