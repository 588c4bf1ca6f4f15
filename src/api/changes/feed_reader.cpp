#include "api/changes/feed_reader.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "api/changes/blob_lines.h"
#include "api/changes/change_json.h"
#include "api/changes/change_parser.h"
#include "base/limits.h"
#include "base/strings.h"
#include "log/position.h"
#include "text/json_parse.h"
#include "text/json_scanner.h"

namespace omnigraph {
namespace {

Failure not_a_feed() {
  return fail(Reason::kInvalidInput,
              "expected the JSON that `changes poll`, `changes follow` or `commit changes` prints");
}

std::optional<Ulid> commit_id_in(const Json& value) { return Ulid::parse(plain(value)); }

}  // namespace

Result<std::optional<FeedStep>> FeedReader::next() {
  while (complete_.empty()) {
    if (unfinished_.is_null()) parsed_bytes_ = 0;
    const size_t held_bytes = parsed_bytes_;
    const std::string text = OG_TRY(read_object());
    if (text.empty() && unfinished_.is_null()) {
      if (!blobs_) return std::nullopt;
      return fail(Reason::kInvalidInput, "the input ends after a Blob, without its page");
    }
    if (text.empty()) {
      return fail(Reason::kInvalidInput, "the input ends before the last page of commit {}",
                  unfinished_["cause"]["graph_commit_id"].text());
    }
    Json object = OG_TRY(parse_json(text));
    if (object.find("blob") != nullptr) {
      OG_TRY(receive_blob(std::move(object)));
      parsed_bytes_ = held_bytes;
      continue;
    }
    unfinished_bytes_ += text.size();
    if (unfinished_bytes_ > limit_bytes_) {
      return over_limit("block_bytes", limit_bytes_, unfinished_bytes_);
    }
    OG_TRY(add_page(object));
    if (!unfinished_.is_null()) continue;
    unfinished_bytes_ = 0;
    blobs_.reset();
  }
  std::optional<FeedStep> step(std::move(complete_.front()));
  complete_.pop_front();
  return step;
}

Result<std::string> FeedReader::read_object() {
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

Status FeedReader::receive_blob(Json first_line) {
  if (!blobs_) blobs_ = std::make_shared<CarriedBlobs>(*replica_, OG_TRY(LoadPin::take(*replica_)));
  const size_t held_bytes = parsed_bytes_;
  const auto next_line = [&]() -> Result<Json> {
    parsed_bytes_ = held_bytes;
    const std::string text = OG_TRY(read_object());
    if (text.empty()) return Json();
    return parse_json(text);
  };
  return read_blob_lines(std::move(first_line), next_line, *blobs_);
}

Status FeedReader::add_page(const Json& page) {
  const Json& rest = page["next_page_token"];
  const Json::Array* blocks = page["blocks"].as_array();
  filter_digest_ =
      parse_integer<uint64_t>(plain(page["filter_digest"])).value_or(digest_of_filter({}));
  last_purge_.reset();
  if (blocks == nullptr) return add_block(page, rest, Cursor::Purpose::kCommitPage);
  std::ranges::copy(items_of(page["purges"]), std::back_inserter(purges_));

  const Result<FilteredCursor> end =
      rest.is_null() ? read_any_cursor(plain(page["cursor"]), Cursor::Purpose::kFeed)
                     : read_any_cursor(plain(rest), Cursor::Purpose::kFeedPage);
  if (end) {
    filter_digest_ = end->filter_digest;
    last_purge_ = end->cursor.last_purge;
  }
  if (const auto after = commit_id_in(page["after_commit_id"]); after && unfinished_.is_null()) {
    const Ulid skipped_to = commit_id_in(page["skipped_to_commit_id"]).value_or(*after);
    add_step({filter_digest_, *after, skipped_to, skipped_to});
  }
  for (const Json& block : *blocks) {
    OG_TRY(add_block(block, &block == &blocks->back() ? rest : Json(), Cursor::Purpose::kFeedPage));
  }
  if (!rest.is_null() && unfinished_.is_null()) {
    return fail(Reason::kInvalidInput,
                "the input has a gap: a page lacks the block that it splits");
  }
  if (end && rest.is_null()) {
    const Ulid last = end->cursor.commit;
    if (complete_.empty() || complete_.back().commit != last) {
      add_step({filter_digest_, last, last, last});
    }
  }
  if (page["cursor"].as_string() != nullptr) cursor_ = page["cursor"];
  return {};
}

Status FeedReader::add_block(const Json& block, const Json& rest, Cursor::Purpose purpose) {
  const std::optional<Ulid> commit = commit_id_in(block["cause"]["graph_commit_id"]);
  const Json::Array* changes = block["changes"].as_array();
  // A branch's diff has a cause too, but is no commit's block.
  if (!commit || changes == nullptr || block.find("source") != nullptr) return not_a_feed();
  if (!unfinished_.is_null()) {
    OG_TRY(check_continuation(block));
  } else if (block["continued"] == Json(true)) {
    return fail(Reason::kInvalidInput, "the input lacks the first page of commit {}",
                in_quotes(commit->text()));
  } else {
    for (const std::string_view key : {"cause", "schema_steps", "schema_source"}) {
      if (const Json* member = block.find(key)) unfinished_.set(key, *member);
    }
  }
  unfinished_changes_.insert(unfinished_changes_.end(), changes->begin(), changes->end());
  if (!rest.is_null()) {
    const Result<FilteredCursor> token = read_any_cursor(plain(rest), purpose);
    next_change_ = token ? token->cursor.position : std::nullopt;
    return {};
  }

  const Ulid parent = commit_id_in(block["cause"]["parent_commit_id"]).value_or(*commit);
  Json whole = std::exchange(unfinished_, {});
  if (unfinished_changes_.empty() && whole["schema_source"].is_null() &&
      items_of(whole["schema_steps"]).empty()) {
    add_step({filter_digest_, parent, *commit, *commit, std::nullopt, 1});
  } else {
    whole.set("changes", std::exchange(unfinished_changes_, {}));
    // `precedes_purge` stays out of the block, whose text identifies it when it is sent again.
    Result<ReceivedChangeBlock> received = read_change_block(std::move(whole));
    if (!received) {
      return Failure(received.error().within("the block of commit " + in_quotes(commit->text())));
    }
    add_step({filter_digest_, parent, parent, *commit, *std::move(received), 1, blobs_,
              block["precedes_purge"] == Json(true)});
  }
  return {};
}

// A page token names the change that the next page starts with.
Status FeedReader::check_continuation(const Json& block) const {
  const Json& commit = unfinished_["cause"]["graph_commit_id"];
  if (block["cause"]["graph_commit_id"] != commit) {
    return fail(Reason::kInvalidInput, "the input lacks the last page of commit {}", commit.text());
  }
  const std::span<const Json> changes = items_of(block["changes"]);
  if (next_change_ && !changes.empty() && plain(changes.front()["id"]) == next_change_->id &&
      plain(changes.front()["type"]["id"]) == type_id_text(next_change_->type)) {
    return {};
  }
  return fail(Reason::kInvalidInput,
              "the input has a gap: a page of commit {} is missing, or out of its place",
              commit.text());
}

// Commits that change nothing join the next step, so that they cost no append of their own. Not
// across a fork: there the later commits of the parent would seem to lie within the step.
void FeedReader::add_step(FeedStep step) {
  if (!complete_.empty() && !complete_.back().block && complete_.back().commit == step.after &&
      position_of(step.after).branch == position_of(step.commit).branch) {
    step.after = complete_.back().after;
    step.block_count += complete_.back().block_count;
    complete_.pop_back();
  }
  step.last_purge = last_purge_;
  complete_.push_back(std::move(step));
}

}  // namespace omnigraph
