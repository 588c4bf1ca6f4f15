#include "fleet/messages.h"

#include <algorithm>
#include <utility>

#include "branch/view.h"

namespace omnigraph {
namespace {

constexpr size_t kMessageHeadBytes = sizeof(MessageKind) + sizeof(uint64_t) + sizeof(uint32_t);

constexpr Reason kRefusals[] = {Reason::kInvalidQuery,        Reason::kInvalidInput,
                                Reason::kConstraintViolation, Reason::kNotFound,
                                Reason::kPreconditionFailed,  Reason::kReadSetConflict,
                                Reason::kKeyConflict,         Reason::kIdempotencyConflict,
                                Reason::kResourceLimit,       Reason::kOverloaded};

enum class JsonTag : uint8_t { kNull, kBool, kInt, kUint, kDouble, kString, kRaw, kArray, kObject };

Json read_json_at(ByteReader& in, size_t depth) {
  if (depth > 2 * kMaxNesting) in.fail();
  switch (in.fixed<JsonTag>()) {
    case JsonTag::kNull: return {};
    case JsonTag::kBool: return in.byte() != 0;
    case JsonTag::kInt: return in.signed_varint();
    case JsonTag::kUint: return in.varint();
    case JsonTag::kDouble: {
      const auto number = in.fixed<double>();
      return Json::spelt_number(number, in.sized());
    }
    case JsonTag::kString: return in.sized();
    case JsonTag::kRaw: return Json::Raw{std::string(in.sized())};
    case JsonTag::kArray: {
      // Nothing is reserved, since each nested count could claim all the bytes that are left.
      Json::Array items;
      for (size_t left = in.count(); left > 0 && in.ok(); --left) {
        items.push_back(read_json_at(in, depth + 1));
      }
      return items;
    }
    case JsonTag::kObject: {
      Json::Object members;
      for (size_t left = in.count(); left > 0 && in.ok(); --left) {
        const std::string_view name = in.sized();
        members.emplace_back(name, read_json_at(in, depth + 1));
      }
      return members;
    }
  }
  in.fail();
  return {};
}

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

void write_exact_json(ByteWriter& out, const Json& value) {
  if (const std::string* text = value.as_string()) {
    out.fixed(JsonTag::kString);
    out.sized(*text);
  } else if (const Json::Object* members = value.as_object()) {
    out.fixed(JsonTag::kObject);
    out.varint(members->size());
    for (const auto& [name, member] : *members) {
      out.sized(name);
      write_exact_json(out, member);
    }
  } else if (const Json::Array* items = value.as_array()) {
    out.fixed(JsonTag::kArray);
    out.varint(items->size());
    for (const Json& item : *items) write_exact_json(out, item);
  } else if (const auto integer = value.as_int()) {
    out.fixed(JsonTag::kInt);
    out.signed_varint(*integer);
  } else if (const auto large = value.as_uint()) {
    out.fixed(JsonTag::kUint);
    out.varint(*large);
  } else if (const auto number = value.as_number(); number && value.as_raw() == nullptr) {
    out.fixed(JsonTag::kDouble);
    out.fixed(*number);
    out.sized(value.text());
  } else if (const auto flag = value.as_bool()) {
    out.fixed(JsonTag::kBool);
    out.byte(*flag ? 1 : 0);
  } else if (const Json::Raw* raw = value.as_raw()) {
    out.fixed(JsonTag::kRaw);
    out.sized(raw->text);
  } else {
    out.fixed(JsonTag::kNull);
  }
}

Json read_exact_json(ByteReader& in) { return read_json_at(in, 0); }

std::string encode_outcome(const WriteOutcome& outcome) {
  std::string bytes;
  ByteWriter out(bytes);
  out.byte(outcome.commit ? 1 : 0);
  if (outcome.commit) write_commit(out, *outcome.commit);
  out.byte(outcome.replayed ? 1 : 0);
  write_exact_json(out, outcome.result);
  return bytes;
}

WriteOutcome read_outcome(ByteReader& in) {
  WriteOutcome outcome;
  if (in.byte() != 0) outcome.commit = read_commit(in);
  outcome.replayed = in.byte() != 0;
  outcome.result = read_exact_json(in);
  return outcome;
}

std::string encode_refusal(const Error& error) {
  std::string bytes;
  ByteWriter out(bytes);
  out.sized(reason_name(error.reason()));
  out.sized(error.message());
  write_exact_json(out, error.details());
  return bytes;
}

Error read_refusal(ByteReader& in) {
  const Reason* reason = std::ranges::find(kRefusals, in.sized(), reason_name);
  if (reason == std::end(kRefusals)) in.fail();
  Error error(in.ok() ? *reason : Reason::kInternal, std::string(in.sized()));
  const Json details = read_exact_json(in);
  if (const Json::Object* members = details.as_object()) {
    for (const auto& [name, detail] : *members) error = error.with(name, detail);
  }
  return error;
}

bool is_refusal(Reason reason) { return std::ranges::count(kRefusals, reason) > 0; }

}  // namespace omnigraph
