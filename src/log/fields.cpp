#include "log/fields.h"

#include <utility>

#include "base/hash.h"

namespace omnigraph {

void write_optional(ByteWriter& out, const std::optional<std::string>& text) {
  out.byte(text ? 1 : 0);
  if (text) out.sized(*text);
}

void write_optional(ByteWriter& out, const std::optional<Ulid>& id) {
  out.byte(id ? 1 : 0);
  if (id) out.fixed(*id);
}

std::optional<std::string> read_optional_text(ByteReader& in) {
  if (in.byte() == 0) return std::nullopt;
  return std::string(in.sized());
}

std::optional<Ulid> read_optional_id(ByteReader& in) {
  if (in.byte() == 0) return std::nullopt;
  return in.fixed<Ulid>();
}

void write_merged_parent(ByteWriter& out, const std::optional<Ulid>& parent,
                         const std::optional<std::string>& publisher) {
  OG_ASSERT(parent || !publisher);
  out.byte(publisher ? 2 : parent ? 1 : 0);
  if (parent) out.fixed(*parent);
  if (publisher) out.sized(*publisher);
}

void read_merged_parent(ByteReader& in, std::optional<Ulid>& parent,
                        std::optional<std::string>& publisher) {
  const uint8_t parts = in.byte();
  if (parts > 2) in.fail();
  parent = parts > 0 ? std::optional(in.fixed<Ulid>()) : std::nullopt;
  publisher = parts > 1 ? std::optional(std::string(in.sized())) : std::nullopt;
}

void write_time(ByteWriter& out, Microseconds time) { out.signed_varint(time.count()); }

Microseconds read_time(ByteReader& in) { return Microseconds(in.signed_varint()); }

std::string with_checksum(std::string bytes, std::string_view name) {
  const uint64_t checksum = hash64(bytes, hash64(name));
  ByteWriter(bytes).fixed(checksum);
  return bytes;
}

Result<std::string_view> without_checksum(std::string_view stored, std::string_view name) {
  if (stored.size() < sizeof(uint64_t)) return corrupt(name, "it is cut short");
  ByteReader in(stored);
  const std::string_view bytes = in.raw(stored.size() - sizeof(uint64_t));
  if (in.fixed<uint64_t>() != hash64(bytes, hash64(name))) {
    return corrupt(name, "its checksum does not match");
  }
  return bytes;
}

std::string encode_expiry(Microseconds expiry, std::string_view name) {
  std::string bytes;
  ByteWriter out(bytes);
  write_time(out, expiry);
  return with_checksum(std::move(bytes), name);
}

Microseconds decode_expiry(std::string_view stored, std::string_view name) {
  ByteReader in(without_checksum(stored, name).value_or(std::string_view()));
  return read_time(in);
}

}  // namespace omnigraph
