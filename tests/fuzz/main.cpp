#include <cstdint>
#include <cstdlib>
#include <map>
#include <string_view>

#include <fmt/core.h>

#include "fuzz/targets.h"

namespace {

using Target = void (*)(std::string_view);

Target chosen_target() {
  using namespace omnigraph::fuzz;
  const std::map<std::string_view, Target> targets = {{"schema", schema},
                                                      {"gq", gq},
                                                      {"csv", csv},
                                                      {"jsonl", jsonl},
                                                      {"arrow", arrow},
                                                      {"log_entry", log_entry},
                                                      {"checkpoint", checkpoint},
                                                      {"segment", segment},
                                                      {"search_index", search_index},
                                                      {"order_page", order_page},
                                                      {"rewrite", rewrite},
                                                      {"jwt", jwt},
                                                      {"feed", feed},
                                                      {"proposal_name", proposal_name},
                                                      {"mcp_page", mcp_page},
                                                      {"shell", shell},
                                                      {"json_value", json_value},
                                                      {"policy_file", policy_file},
                                                      {"trust_file", trust_file},
                                                      {"change_cursor", change_cursor},
                                                      {"server_reply", server_reply},
                                                      {"peer_messages", peer_messages},
                                                      {"row_records", row_records}};
  const char* name = std::getenv("OMNIGRAPH_FUZZ_TARGET");
  if (name != nullptr && targets.contains(name)) return targets.at(name);
  fmt::print(stderr, "OMNIGRAPH_FUZZ_TARGET must be one of:\n");
  for (const auto& [known, target] : targets) fmt::print(stderr, "  {}\n", known);
  std::_Exit(64);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Target target = chosen_target();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
