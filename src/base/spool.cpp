#include "base/spool.h"

#include <utility>

namespace omnigraph {

Result<Spool::Piece> Spool::put(std::string bytes) {
  Piece piece{.size = bytes.size()};
  std::unique_lock lock(mutex_);
  const size_t with_piece = held_bytes_ + piece.size;
  // A refusal is slow to come by, so the budget is not asked again.
  if (with_piece <= most_held_bytes_ && !memory_.cover(with_piece)) most_held_bytes_ = held_bytes_;
  if (with_piece <= most_held_bytes_) {
    held_bytes_ = with_piece;
    lock.unlock();
    bytes.shrink_to_fit();
    piece.held = std::make_shared<const std::string>(std::move(bytes));
    return piece;
  }
  lock.unlock();
  return spill(bytes);
}

Result<Spool::Piece> Spool::spill(std::string_view bytes) {
  Piece piece{.size = bytes.size()};
  std::unique_lock lock(mutex_);
  if (!file_) file_ = OG_TRY(File::temporary());
  piece.offset = std::exchange(file_bytes_, file_bytes_ + piece.size);
  lock.unlock();
  OG_TRY(file_->write_at(piece.offset, bytes));
  return piece;
}

Result<Spool::Bytes> Spool::get(const Piece& piece) const {
  if (piece.held) return piece.held;
  std::string bytes = OG_TRY(file_->read_at(piece.offset, piece.size));
  if (bytes.size() < piece.size) {
    return fail(Reason::kStorageUnavailable, "a temporary file has been cut short");
  }
  return std::make_shared<const std::string>(std::move(bytes));
}

}  // namespace omnigraph
