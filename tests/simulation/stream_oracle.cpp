#include "simulation/stream_oracle.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "text/json_parse.h"
#include "transfer/stream/stream_token.h"

namespace omnigraph::simulation {
namespace {

std::string chain_write_id(uint64_t number) {
  return fmt::format("00000000-0000-4000-8000-{:012}", number);
}

uint64_t last_write_number(const Json& described) {
  const std::string* id = described["last_write_id"].as_string();
  return id != nullptr ? std::stoull(id->substr(id->rfind('-') + 1)) : 0;
}

}  // namespace

std::string StreamOracle::lines(size_t chain, uint64_t first, uint64_t count) {
  std::string text;
  for (uint64_t number = first; number < first + count; ++number) {
    const Json predecessor = number == 1 ? Json() : Json(chain_write_id(number - 1));
    Json::object({{"type", "Chain"},
                  {"data", Json::object({{"name", std::to_string(chain)}, {"length", number}})},
                  {"$stream", Json::object({{"write_id", chain_write_id(number)},
                                            {"predecessor_write_id", predecessor}})}})
        .write(text);
    text += '\n';
    chains_[chain].sent = std::max(chains_[chain].sent, number);
  }
  return text;
}

void StreamOracle::saw_acknowledgements(Oracle& oracle, size_t chain, uint64_t before,
                                        uint64_t first, std::string_view text) {
  Chain& known = chains_[chain];
  for (const std::string_view line : split(trim(text), '\n')) {
    const Json answer = parse_json(line).value();
    const std::string& status = *answer["status"].as_string();
    const uint64_t number = first + *answer["ordinal"].as_uint();
    if (status == "ack_unknown") continue;
    if (status == "stream_sequence_conflict") {
      const uint64_t last = last_write_number(answer);
      oracle.expect(last > number && last >= before, "a line conflicted that was not overtaken");
      known.acknowledged = std::max(known.acknowledged, last);
      continue;
    }
    const bool is_new = status == "durable";
    oracle.expect(is_new || status == "already_durable", "a good line was refused");
    oracle.expect(number >= before + (is_new ? 1 : 0), "a line was answered from an old state");
    const std::string outcome = answer["stream_token"].text() + answer["graph_commit_id"].text();
    Write& write = known.writes.try_emplace(number, Write{outcome}).first->second;
    oracle.expect(write.token_and_commit == outcome, "a line has two tokens or two commits");
    oracle.expect(!is_new || !std::exchange(write.was_durable, true), "a line was applied twice");
    known.acknowledged = std::max(known.acknowledged, number);
  }
}

Status StreamOracle::check_row(Oracle& oracle, size_t chain, uint64_t before,
                               const Snapshot& snapshot) const {
  const Table& table = snapshot.table(snapshot.schema().find_node("Chain")->id);
  const std::string id = std::to_string(chain);
  const std::optional<Ordinal> ordinal = OG_TRY(table.find(id));
  const uint64_t length = ordinal ? OG_TRY(table.row(*ordinal)).values[1].as_uint() : 0;
  const std::string stored = OG_TRY(find_stream_state(snapshot, table.type().id, id));
  Json key;
  if (const std::optional<StreamState> state = OG_TRY(StreamState::decode(stored))) {
    std::string write_id;
    write_uuid(write_id, state->write_id);
    key.set("last_write_id", write_id);
  }
  oracle.expect(length >= before && length <= chains_[chain].sent,
                "an acknowledged line is missing");
  oracle.expect(last_write_number(key) == length, "a row and its stream state disagree");
  return {};
}

}  // namespace omnigraph::simulation
