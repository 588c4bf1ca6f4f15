#pragma once

#include <span>
#include <string_view>

#include "base/json.h"
#include "mcp/guide_examples.h"

namespace omnigraph {

inline constexpr std::string_view kWritesTopic = "writes";

struct GuideTopic {
  std::string_view name;
  std::string_view text;
  Json::Array (*examples)(const ExampleSubject& subject);
};

std::span<const GuideTopic> guide_topics();

}  // namespace omnigraph
