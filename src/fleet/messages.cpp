#include "fleet/messages.h"

#include <algorithm>
#include <utility>

#include "branch/checkpoint.h"
#include "branch/view.h"
#include "text/json_bytes.h"

namespace omnigraph {
namespace {

constexpr size_t kMessageHeadBytes = sizeof(MessageKind) + sizeof(uint64_t) + sizeof(uint32_t);

constexpr Reason kRefusals[] = {Reason::kInvalidQuery,        Reason::kInvalidInput,
                                Reason::kConstraintViolation, Reason::kNotFound,
                                Reason::kPreconditionFailed,  Reason::kReadSetConflict,
                                Reason::kKeyConflict,         Reason::kIdempotencyConflict,
                                Reason::kResourceLimit,       Reason::kOverloaded};

}  // namespace

std::string PeerMessage::encode() const {
  std::string bytes;
  bytes.reserve(kMessageHeadBytes + body.size());
  ByteWriter out(bytes);
  out.fixed(kind);
  out.fixed(number);
  out.fixed(static_cast<uint32_t>(body.size()));
  out.raw(body);
  return bytes;
}

bool MessageReader::read(std::string_view bytes, size_t max_body_bytes,
                         const std::function<bool(const PeerMessage&)>& take) {
  if (has_failed_) return false;
  has_failed_ = true;
  unread_ += bytes;
  std::string_view rest = unread_;
  while (rest.size() >= kMessageHeadBytes) {
    ByteReader in(rest);
    PeerMessage message{.kind = in.fixed<MessageKind>(), .number = in.fixed<uint64_t>()};
    const auto body_bytes = in.fixed<uint32_t>();
    if (body_bytes > max_body_bytes) return false;
    if (body_bytes > in.rest().size()) break;
    message.body = in.raw(body_bytes);
    if (!take(message)) return false;
    rest = in.rest();
  }
  unread_.erase(0, unread_.size() - rest.size());
  has_failed_ = false;
  return true;
}

std::string encode_outcome(const WriteOutcome& outcome) {
  std::string bytes;
  ByteWriter out(bytes);
  out.byte(outcome.commit ? 1 : 0);
  if (outcome.commit) write_commit(out, *outcome.commit);
  out.byte(outcome.replayed ? 1 : 0);
  write_json_bytes(out, outcome.result.record(), StringBytes::kVerbatim);
  return bytes;
}

WriteOutcome read_outcome(ByteReader& in) {
  WriteOutcome outcome;
  if (in.byte() != 0) outcome.commit = read_commit(in);
  outcome.replayed = in.byte() != 0;
  outcome.result = read_json_bytes(in);
  return outcome;
}

std::string encode_refusal(const Error& error) {
  std::string bytes;
  ByteWriter out(bytes);
  out.sized(reason_name(error.reason()));
  out.sized(error.message());
  write_json_bytes(out, error.details(), StringBytes::kVerbatim);
  return bytes;
}

Error read_refusal(ByteReader& in) {
  const Reason* reason = std::ranges::find(kRefusals, in.sized(), reason_name);
  if (reason == std::end(kRefusals)) in.fail();
  Error error(in.ok() ? *reason : Reason::kInternal, std::string(in.sized()));
  const Json details = read_json_bytes(in);
  if (const Json::Object* members = details.as_object()) {
    for (const auto& [name, detail] : *members) error = error.with(name, detail);
  }
  return error;
}

bool is_refusal(Reason reason) { return std::ranges::count(kRefusals, reason) > 0; }

}  // namespace omnigraph
