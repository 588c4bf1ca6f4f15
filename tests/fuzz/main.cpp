#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

#include <fmt/core.h>

#include "fuzz/targets.h"

namespace {

using Target = void (*)(std::string_view);

// If none is named, the program prints the names of all, for `./dev fuzz`.
Target chosen_target() {
  using namespace omnigraph::fuzz;
  static const std::map<std::string_view, Target> targets = {
      {"age_notes", age_notes},
      {"archive", archive},
      {"arrow", arrow},
      {"backup_record", backup_record},
      {"change_cursor", change_cursor},
      {"checkpoint", checkpoint},
      {"credentials", credentials},
      {"csv", csv},
      {"embedding_reply", embedding_reply},
      {"feed", feed},
      {"format_stamp", format_stamp},
      {"gq", gq},
      {"http_request", http_request},
      {"idempotency_record", idempotency_record},
      {"issuer_description", issuer_description},
      {"json_value", json_value},
      {"jsonl", jsonl},
      {"jwt", jwt},
      {"key_set", key_set},
      {"log_entry", log_entry},
      {"log_record", log_record},
      {"mcp_page", mcp_page},
      {"merge_choices", merge_choices},
      {"order_page", order_page},
      {"peer_messages", peer_messages},
      {"policy_file", policy_file},
      {"proposal_name", proposal_name},
      {"purge_record", purge_record},
      {"replica_position", replica_position},
      {"retention_record", retention_record},
      {"schema", schema},
      {"search_index", search_index},
      {"search_terms", search_terms},
      {"segment", segment},
      {"server_reply", server_reply},
      {"shell", shell},
      {"spill", spill},
      {"stored_order", stored_order},
      {"table_changes", table_changes},
      {"term_notice", term_notice},
      {"transaction_steps", transaction_steps},
      {"trust_file", trust_file},
      {"write_marks", write_marks},
  };
  const char* name = std::getenv("OMNIGRAPH_FUZZ_TARGET");
  if (name != nullptr && targets.contains(name)) return targets.at(name);
  if (name != nullptr) fmt::print(stderr, "OMNIGRAPH_FUZZ_TARGET must be one of:\n");
  for (const auto& [known, target] : targets) fmt::print("{}\n", known);
  std::fflush(stdout);
  std::_Exit(name == nullptr ? 0 : 64);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  chosen_target();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Target target = chosen_target();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
