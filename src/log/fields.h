#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/ids.h"

// Small pieces that the log's stored formats share.
namespace omnigraph {

// An optional field is a byte, 0 or 1, and then the value if there is one.
void write_optional(ByteWriter& out, const std::optional<std::string>& text);
void write_optional(ByteWriter& out, const std::optional<Ulid>& id);
std::optional<std::string> read_optional_text(ByteReader& in);
std::optional<Ulid> read_optional_id(ByteReader& in);

// A commit's second parent and, if that is a proposal, who published it. The latter needs format 2.
void write_merged_parent(ByteWriter& out, const std::optional<Ulid>& parent,
                         const std::optional<std::string>& publisher);
void read_merged_parent(ByteReader& in, std::optional<Ulid>& parent,
                        std::optional<std::string>& publisher);

void write_time(ByteWriter& out, Microseconds time);
Microseconds read_time(ByteReader& in);

// `bytes` followed by a checksum that also covers `name`, so that they are valid nowhere else.
std::string with_checksum(std::string bytes, std::string_view name);
// The bytes that with_checksum() was given, or kCorrupt naming `name`.
Result<std::string_view> without_checksum(std::string_view stored, std::string_view name);

// The content of a pin or a notice: the wall time at which it lapses. A damaged one has lapsed.
std::string encode_expiry(Microseconds expiry, std::string_view name);
Microseconds decode_expiry(std::string_view stored, std::string_view name);

}  // namespace omnigraph
