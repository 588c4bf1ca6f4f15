#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lang/schema/schema.h"
#include "write/stream_state.h"

// Tokens and payload digests. docs/streaming.md gives their bytes.
namespace omnigraph {

// The numbers are hashed.
enum class StreamMode : uint8_t { kReplace = 0, kPatch = 1, kCreate = 2, kDelete = 3 };

// Digests the payloads of one type. For one thread; the type must outlive it.
class PayloadHasher {
 public:
  explicit PayloadHasher(const EntityType& type);

  // `values` follow the type's properties, and are empty for a deletion. `given` says which of them
  // a patch names. The endpoints are empty for a node.
  Sha256 digest(StreamMode mode, std::string_view source_id, std::string_view target_id,
                std::span<const Value> values, const std::vector<bool>& given);

 private:
  const EntityType* type_;
  std::vector<size_t> by_name_;
  std::string bytes_;
};

// The token of the write that `state` describes, whatever its `token` holds.
Sha256 stream_token(TypeId type, std::string_view id, const StreamState& state,
                    const Sha256& payload_digest);

// "sha256:" and 64 hexadecimal digits.
void write_token(std::string& out, const Sha256& token);
std::optional<Sha256> parse_token(std::string_view text);
// A UUID with its hyphens. Either case is read; lower case is written.
void write_uuid(std::string& out, const WriteId& id);
std::optional<WriteId> parse_uuid(std::string_view text);

}  // namespace omnigraph
