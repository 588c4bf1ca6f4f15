#include "branch/preconditions.h"

#include <string>
#include <vector>

#include "base/strings.h"

namespace omnigraph {
namespace {

Failure precondition_mismatch(const BranchState& state, std::string_view kind,
                              std::string_view what, const std::string& expected,
                              const std::string& actual, const EntityType* table = nullptr) {
  Json detail = Json::object({{"kind", kind}, {"expected", expected}, {"actual", actual}});
  if (table != nullptr) detail.set("table", table->table_key());
  return Failure(make_error(Reason::kPreconditionFailed,
                            "precondition failed on branch {}: expected {} {} but it is {}",
                            in_quotes(public_name(state.branch)), what, in_quotes(expected),
                            in_quotes(actual))
                     .with("precondition_failure", std::move(detail)));
}

Failure unknown_precondition_table(const Schema& schema, std::string_view key) {
  std::vector<std::string> known;
  for (const EntityTypePtr& type : schema.types) {
    known.push_back(key.contains(':') ? type->table_key() : type->name);
  }
  return fail(Reason::kInvalidInput, "the table version precondition names the unknown table {}{}",
              in_quotes(key), did_you_mean(key, known));
}

}  // namespace

Status check_preconditions(const Preconditions& preconditions, const BranchState& state,
                           const Visibility& visible) {
  if (preconditions.empty()) return {};
  if (preconditions.replay_only) {
    return Failure(
        make_error(Reason::kPreconditionFailed,
                   "precondition failed on branch {}: there is no earlier result to replay",
                   in_quotes(public_name(state.branch)))
            .with(
                "precondition_failure",
                Json::object({{"kind", "replay"}, {"expected", "a result"}, {"actual", Json()}})));
  }
  const SchemaPtr seen = visible.narrow(state.snapshot.shared_schema());
  const Schema& schema = *seen;
  if (preconditions.commit && preconditions.commit->empty()) {
    return fail(Reason::kInvalidInput, "the commit precondition is empty");
  }
  for (const auto& [key, version] : preconditions.table_versions) {
    if (schema.find_table(key) == nullptr) return unknown_precondition_table(schema, key);
  }

  const Commit& head = state.commit;
  if (preconditions.commit && Ulid::parse(*preconditions.commit) != head.id) {
    return precondition_mismatch(state, "commit", "head", *preconditions.commit, head.id.text());
  }
  if (preconditions.manifest_version && *preconditions.manifest_version != head.version) {
    return precondition_mismatch(state, "manifest_version", "manifest version",
                                 std::to_string(*preconditions.manifest_version),
                                 std::to_string(head.version));
  }
  for (const auto& [key, expected] : preconditions.table_versions) {
    const EntityType* type = schema.find_table(key);
    const Version actual = state.snapshot.table(type->id).version();
    if (actual == expected) continue;
    return precondition_mismatch(state, "table_version", type->table_key() + " version",
                                 std::to_string(expected), std::to_string(actual), type);
  }
  return {};
}

}  // namespace omnigraph
