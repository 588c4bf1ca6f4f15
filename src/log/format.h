#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/ids.h"
#include "storage/object_store.h"

namespace omnigraph {

inline constexpr uint64_t kFormatVersion = 1;

enum class LogKind : uint8_t { kFiles, kObjects };

// Written once, before anything else, to say what a place holds.
struct FormatStamp {
  Ulid graph;
  LogKind logs = LogKind::kObjects;

  std::string encode() const;
  // A stamp of a later version, or of another program, is kUnsupportedFormat.
  static Result<FormatStamp> decode(std::string_view text, std::string_view location);
};

// Why a place that has no stamp cannot be opened: kUnsupportedFormat if it holds a graph of
// Omnigraph 0.x, kCorrupt if it holds one of ours, and otherwise kNotFound.
Error explain_missing_stamp(ObjectStore& store);

}  // namespace omnigraph
