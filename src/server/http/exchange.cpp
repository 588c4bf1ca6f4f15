#include "server/http/exchange.h"

#include <utility>

#include "base/limits.h"

namespace omnigraph {
namespace {

constexpr size_t kMailboxBytes = 512 * kKiB;

Failure client_has_gone() { return fail(Reason::kCancelled, "the client has gone"); }

}  // namespace

Exchange::Exchange(RequestHead head, std::shared_ptr<Carrier> carrier)
    : head_(std::move(head)), carrier_(std::move(carrier)) {}

void Exchange::receive_body(BodyTaker take) {
  taker_ = std::move(take);
  carrier_->wake();
}

Result<size_t> Exchange::read(std::span<char> into) {
  std::unique_lock lock(mutex_);
  if (!std::exchange(is_being_read_, true)) carrier_->wake();
  changed_.wait(lock, [&] { return !inbox_.empty() || body_end_; });
  if (inbox_.empty()) {
    OG_TRY(*body_end_);
    return 0;
  }
  const size_t count = inbox_.copy(into.data(), into.size(), inbox_offset_);
  inbox_offset_ += count;
  if (inbox_offset_ == inbox_.size()) {
    if (inbox_.size() >= kMailboxBytes) carrier_->wake();
    inbox_.clear();
    inbox_offset_ = 0;
  }
  return count;
}

void Exchange::abandon() {
  const std::lock_guard lock(mutex_);
  inbox_.clear();
  body_end_ = fail(Reason::kCancelled, "the request was abandoned");
  changed_.notify_all();
}

void Exchange::reply(Reply whole) {
  {
    const std::lock_guard lock(mutex_);
    outbox_ = {.head = std::move(whole), .is_whole = true, .ending = Ending::kComplete};
  }
  carrier_->wake();
}

void Exchange::begin_reply(Reply head) {
  const std::lock_guard lock(mutex_);
  outbox_.head = std::move(head);
}

Status Exchange::write(std::string_view bytes) {
  do {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return outbox_.bytes.size() < kMailboxBytes || is_disconnected_; });
    if (is_disconnected_) return client_has_gone();
    if (outbox_.bytes.empty()) carrier_->wake();
    const std::string_view piece = bytes.substr(0, kMailboxBytes);
    outbox_.bytes += piece;
    bytes.remove_prefix(piece.size());
  } while (!bytes.empty());
  return {};
}

void Exchange::end_reply(bool is_complete) {
  {
    const std::lock_guard lock(mutex_);
    outbox_.ending = is_complete ? Ending::kComplete : Ending::kCutOff;
  }
  carrier_->wake();
}

Exchange::Output Exchange::take_output() {
  const std::lock_guard lock(mutex_);
  if (outbox_.bytes.size() >= kMailboxBytes) changed_.notify_all();
  return std::exchange(outbox_, {});
}

bool Exchange::wants_body() {
  if (taker_) return true;
  const std::lock_guard lock(mutex_);
  return is_being_read_ && !body_end_ && inbox_.size() < kMailboxBytes;
}

void Exchange::give_body(Result<std::string> piece, bool is_last) {
  is_last = is_last || !piece;
  if (taker_) {
    BodyTaker take = std::exchange(taker_, nullptr);
    if (take(std::move(piece), is_last) && !is_last) taker_ = std::move(take);
    return;
  }
  const std::lock_guard lock(mutex_);
  if (body_end_) return;
  if (piece) inbox_ += *piece;
  if (is_last) body_end_ = piece ? Status() : Failure(piece.error());
  changed_.notify_all();
}

void Exchange::disconnect() {
  cancel();
  give_body(client_has_gone(), true);
  const std::lock_guard lock(mutex_);
  is_disconnected_ = true;
  changed_.notify_all();
}

}  // namespace omnigraph
