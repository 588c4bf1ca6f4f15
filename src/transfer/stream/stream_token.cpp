#include "transfer/stream/stream_token.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/bytes.h"
#include "base/strings.h"
#include "blob/blob_value.h"

namespace omnigraph {
namespace {

constexpr std::string_view kTokenPrefix = "sha256:";
constexpr std::array<size_t, 5> kUuidGroupBytes = {4, 2, 2, 2, 6};

}  // namespace

PayloadHasher::PayloadHasher(const EntityType& type)
    : type_(&type), by_name_(type.properties.size()) {
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::sort(by_name_, {}, [&](size_t index) -> const std::string& {
    return type.properties[index].name;
  });
}

Sha256 PayloadHasher::digest(StreamMode mode, std::string_view source_id,
                             std::string_view target_id, std::span<const Value> values,
                             const std::vector<bool>& given) {
  bytes_.clear();
  ByteWriter hashed(bytes_);
  hashed.sized("omnigraph.stream.payload.v1");
  hashed.byte(static_cast<uint8_t>(mode));
  if (mode == StreamMode::kDelete) return sha256(bytes_);
  hashed.sized(source_id);
  hashed.sized(target_id);
  for (const size_t index : by_name_) {
    // In a whole row null is the same as absent, so a retry survives the adding of a property.
    if (mode == StreamMode::kPatch ? !given[index] : values[index].is_null()) continue;
    hashed.sized(type_->properties[index].name);
    if (const auto key = blob_content_key(values[index])) {
      Value(*key).encode(hashed);
    } else {
      values[index].encode(hashed);
    }
  }
  return sha256(bytes_);
}

Sha256 stream_token(TypeId type, std::string_view id, const StreamState& state,
                    const Sha256& payload_digest) {
  thread_local std::string bytes;
  bytes.clear();
  ByteWriter hashed(bytes);
  hashed.sized("omnigraph.stream.token.v1");
  hashed.fixed(type);
  hashed.sized(id);
  hashed.byte(state.predecessor_token ? 1 : 0);
  if (state.predecessor_token) hashed.fixed(*state.predecessor_token);
  hashed.fixed(state.write_id);
  hashed.byte(state.contributor ? 1 : 0);
  if (state.contributor) hashed.sized(*state.contributor);
  hashed.fixed(payload_digest);
  return sha256(bytes);
}

void write_token(std::string& out, const Sha256& token) { write_hex(out += kTokenPrefix, token); }

std::optional<Sha256> parse_token(std::string_view text) {
  Sha256 token;
  if (text.starts_with(kTokenPrefix) && read_hex(text.substr(kTokenPrefix.size()), token))
    return token;
  return std::nullopt;
}

void write_uuid(std::string& out, const WriteId& id) {
  size_t done = 0;
  for (const size_t bytes : kUuidGroupBytes) {
    if (done > 0) out += '-';
    write_hex(out, std::span(id).subspan(done, bytes));
    done += bytes;
  }
}

std::optional<WriteId> parse_uuid(std::string_view text) {
  if (text.size() != 36) return std::nullopt;
  WriteId id;
  size_t done = 0;
  for (const size_t bytes : kUuidGroupBytes) {
    if (done > 0 && text.front() != '-') return std::nullopt;
    if (done > 0) text.remove_prefix(1);
    if (!read_hex(text.substr(0, 2 * bytes), std::span(id).subspan(done, bytes)))
      return std::nullopt;
    text.remove_prefix(2 * bytes);
    done += bytes;
  }
  return id;
}

}  // namespace omnigraph
