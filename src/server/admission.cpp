#include "server/admission.h"

#include <utility>

#include "base/memory_budget.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

// The limit on connections bounds these, and large uploads must not crowd them out.
constexpr size_t kUncountedBodyBytes = 16 * kKiB;

}  // namespace

Status Admission::Ticket::admit() {
  const ServerOptions& options = admission_.options_;
  is_counted_ = true;
  if (++admission_.requests_ > options.max_requests) {
    return fail(Reason::kOverloaded, "the server is serving its limit of {} requests",
                options.max_requests);
  }
  return {};
}

Status Admission::Ticket::admit_writer(const std::string& actor) {
  const size_t limit = admission_.options_.max_writes_per_actor;
  if (limit == 0) return {};
  const std::lock_guard lock(admission_.mutex_);
  size_t& writes = admission_.writes_by_actor_[actor];
  writer_ = actor;
  if (++writes <= limit) return {};
  return fail(Reason::kOverloaded, "actor {} has its limit of {} writes under way",
              in_quotes(actor), limit);
}

// Tails alone may be over the limit, so one request at a time always gets through.
Status Admission::Ticket::admit_work() {
  if (std::cmp_greater(admission_.http_.unsent_bytes(), admission_.options_.max_buffered_bytes)) {
    return fail(Reason::kOverloaded, "the server holds too many replies that are yet to be read");
  }
  if (std::exchange(is_working_, true)) return {};
  if (++admission_.working_ == 1 || is_within_memory_budget()) return {};
  return fail(Reason::kOverloaded, "the server is short of memory");
}

Status Admission::Ticket::hold_body(size_t bytes) {
  if (bytes <= kUncountedBodyBytes) return {};
  const size_t limit = admission_.options_.max_buffered_bytes;
  if (bytes > limit) return over_limit("buffered bytes", limit, bytes);
  admission_.body_bytes_ += bytes - std::exchange(body_bytes_, bytes);
  if (admission_.buffered_bytes() <= limit) return {};
  return fail(Reason::kOverloaded, "the server holds too many large requests");
}

void Admission::Ticket::release() {
  if (body_bytes_ > 0) admission_.body_bytes_ -= std::exchange(body_bytes_, 0);
  if (!writer_.empty()) {
    const std::lock_guard lock(admission_.mutex_);
    // An identity provider can bring any number of actors.
    const auto writes = admission_.writes_by_actor_.find(std::exchange(writer_, {}));
    if (--writes->second == 0) admission_.writes_by_actor_.erase(writes);
  }
  if (std::exchange(is_working_, false)) --admission_.working_;
  if (std::exchange(is_counted_, false)) --admission_.requests_;
}

}  // namespace omnigraph
