#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "base/json.h"

// A JSON value in binary, for the records of idempotency keys and for messages between servers.
// Plain JSON text would not do, since parsing it would respell the rows that are held as Raw.
namespace omnigraph {

enum class StringBytes : uint8_t {
  kQuoted,    // as format 1 stores them, in which bytes that are not UTF-8 become U+FFFD
  kVerbatim,  // for messages
};

void write_json_bytes(ByteWriter& out, const Json& value, StringBytes strings);
// Fails `in` if the bytes are malformed.
Json read_json_bytes(ByteReader& in);

}  // namespace omnigraph
