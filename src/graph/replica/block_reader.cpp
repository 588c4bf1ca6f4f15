#include "graph/replica/block_reader.h"

#include <span>
#include <utility>

#include "base/json_parse.h"
#include "base/json_scanner.h"
#include "base/limits.h"

namespace omnigraph {
namespace {

Failure not_a_feed() {
  return fail(Reason::kInvalidInput,
              "expected the JSON that `changes poll`, `changes follow` or `commit changes` prints");
}

}  // namespace

Result<std::optional<Json>> BlockReader::next() {
  while (complete_.empty()) {
    if (unfinished_.is_null()) parsed_bytes_ = 0;
    const std::string text = OG_TRY(read_object());
    if (text.empty() && unfinished_.is_null()) return std::nullopt;
    if (text.empty()) {
      return fail(Reason::kInvalidInput, "the input ends before the last page of commit {}",
                  unfinished_["cause"]["graph_commit_id"].text());
    }
    unfinished_bytes_ += text.size();
    if (unfinished_bytes_ > limit_bytes_) {
      return over_limit("block_bytes", limit_bytes_, unfinished_bytes_);
    }
    OG_TRY(add_page(OG_TRY(parse_json(text))));
    if (unfinished_.is_null()) unfinished_bytes_ = 0;
  }
  std::optional<Json> block(std::move(complete_.front()));
  complete_.pop_front();
  return block;
}

Result<std::string> BlockReader::read_object() {
  constexpr size_t kReadBytes = 64 * kKiB;
  JsonScanner scanner;
  for (size_t place = 0;; ++place) {
    if (place > limit_bytes_) return over_limit("block_bytes", limit_bytes_, place);
    if (place == unread_.size()) {
      if (hold_) OG_TRY(hold_(parsed_bytes_ + place));
      unread_.resize(place + kReadBytes);
      unread_.resize(place + OG_TRY(text_->read(std::span(unread_).subspan(place))));
    }
    if (place == unread_.size()) {
      if (!scanner.is_in_object()) return std::string();
      return fail(Reason::kInvalidInput, "the input ends inside a JSON object");
    }
    const char byte = unread_[place];
    if (!scanner.is_in_object() && !std::string_view("{ \t\r\n").contains(byte))
      return not_a_feed();
    if (!scanner.add(byte)) continue;
    parsed_bytes_ += scanner.parsed_bytes();
    if (hold_) OG_TRY(hold_(parsed_bytes_));
    std::string object = std::exchange(unread_, unread_.substr(place + 1));
    object.resize(place + 1);
    return object;
  }
}

Status BlockReader::add_page(const Json& page) {
  const bool is_complete = page["next_page_token"].is_null();
  const Json::Array* blocks = page["blocks"].as_array();
  if (blocks == nullptr) return add_block(page, is_complete);
  for (const Json& block : *blocks) {
    OG_TRY(add_block(block, is_complete || &block != &blocks->back()));
  }
  if (page["cursor"].as_string() != nullptr) cursor_ = page["cursor"];
  return {};
}

Status BlockReader::add_block(const Json& block, bool is_complete) {
  const Json& commit = block["cause"]["graph_commit_id"];
  const Json::Array* changes = block["changes"].as_array();
  // A branch's diff has a cause too, but is no commit's block.
  if (commit.as_string() == nullptr || changes == nullptr || block.find("source") != nullptr) {
    return not_a_feed();
  }
  if (unfinished_.is_null()) {
    if (block["continued"] == Json(true)) {
      return fail(Reason::kInvalidInput, "the input lacks the first page of commit {}",
                  commit.text());
    }
    for (const std::string_view key : {"cause", "schema_steps", "schema_source"}) {
      if (const Json* member = block.find(key)) unfinished_.set(key, *member);
    }
  } else if (unfinished_["cause"]["graph_commit_id"] != commit) {
    return fail(Reason::kInvalidInput, "the input lacks the last page of commit {}",
                unfinished_["cause"]["graph_commit_id"].text());
  }
  unfinished_changes_.insert(unfinished_changes_.end(), changes->begin(), changes->end());
  if (!is_complete) return {};
  unfinished_.set("changes", std::exchange(unfinished_changes_, {}));
  complete_.push_back(std::exchange(unfinished_, {}));
  return {};
}

}  // namespace omnigraph
