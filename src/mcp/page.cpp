#include "mcp/page.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "api/json_text.h"
#include "base/hash.h"
#include "base/ids.h"
#include "mcp/page_token.h"

namespace omnigraph {
namespace {

constexpr size_t kNoticeBytes = 4 * kKiB;
constexpr size_t kShortMemberBytes = 2 * kKiB;
constexpr size_t kShortMembersBytes = 8 * kKiB;

// Each leads past the whole result. On an earlier page than the last it would lose the rest.
constexpr std::string_view kOnwardMembers[] = {"next_page_token", "cursor", "caught_up",
                                               "next_conflict_offset"};

}  // namespace

ResultPage::ResultPage(std::string_view rows_member, JsonPlace start, size_t most_rows)
    : rows_member_(rows_member),
      start_(std::move(start)),
      most_rows_(most_rows),
      first_row_(!is_within_rows()   ? SIZE_MAX
                 : start_.size() > 1 ? start_[1]
                                     : 0) {}

Status ResultPage::begin(const Json& /*result*/) {
  memory_.emplace();
  return {};
}

Status ResultPage::add(const Json& row) {
  row_text_.clear();
  row.write(row_text_);
  digest_ = hash64(row_text_, digest_);
  // A list of commits names its snapshot by its first row.
  if (row_count_ == 0) first_rows_commit_ = plain(open_raw(row, 1)["graph_commit_id"]);
  if (row_count_++ < first_row_ || rows_.size() >= most_rows_) return {};
  // Of the first row, most may have been on earlier pages.
  if (rows_bytes_ > kPageBytes && rows_.size() > 1) return {};
  rows_bytes_ += row_text_.size();
  rows_.push_back(row);
  return memory_ ? memory_->cover(3 * rows_bytes_) : Status();
}

Status ResultPage::finish(Json result) {
  result_ = std::move(result);
  if (has_rows()) {
    const Json rows = open_raw(result_[rows_member_], 1);
    for (const Json& row : items_of(rows)) OG_TRY(add(row));
    result_.set(rows_member_, std::move(rows_));
    shared_names_.emplace_back(rows_member_);
  }
  first_row_ = std::min(first_row_, row_count_);
  is_whole_ = start_.empty() && result_.text().size() <= kPageBytes &&
              (!has_rows() || items_of(result_[rows_member_]).size() == row_count_);
  if (is_whole_) return {};

  // A `branch diff` statement has a `page` of its own, which joins the notice if there is room.
  if (result_["page"].text().size() > kShortMemberBytes / 2) {
    result_.set("statement_page", result_["page"]).erase("page");
  }
  for (const auto& [name, value] : *result_.as_object()) {
    if (name == rows_member_) continue;
    const std::string text = value.text();
    const size_t bytes = name.size() + text.size() + 4;
    if (bytes <= kShortMemberBytes && repeated_bytes_ + bytes <= kShortMembersBytes) {
      repeated_bytes_ += bytes;
    } else {
      shared_names_.push_back(name);
      digest_ = hash64(text, digest_);
    }
  }
  return {};
}

std::string ResultPage::commit() const {
  const Json* named = result_.find("graph_commit_id");
  const std::string commit = named != nullptr ? plain(*named) : first_rows_commit_;
  return Ulid::parse(commit) ? commit : "";
}

// Slices the array of the shared members, in which the rows that are held stand for them all.
JsonSlice ResultPage::slice() const {
  const bool starts_in_rows = has_rows() && is_within_rows();
  const size_t end_of_held = first_row_ + items_of(result_[rows_member_]).size();
  const bool lacks_rows = starts_in_rows && end_of_held < row_count_;
  Json::Array shared;
  for (const std::string& name : shared_names_) {
    shared.push_back(result_[name]);
    if (lacks_rows) break;
  }
  JsonPlace start = start_;
  if (starts_in_rows && start.size() > 1) start[1] = 0;

  JsonSlice slice = slice_json(shared, start, kPageBytes - kNoticeBytes - repeated_bytes_);
  if (starts_in_rows && slice.next.size() > 1 && slice.next.front() == 0) {
    slice.next[1] += first_row_;
    if (slice.cut.size() > 1) slice.cut[1] = slice.next[1];
  } else if (lacks_rows) {
    slice.next = {0, end_of_held};
    slice.cut = {Json(0)};
  }
  if (!slice.cut.empty()) slice.cut.front() = shared_names_[slice.next.front()];
  return slice;
}

Json ResultPage::notice(const JsonSlice& slice, size_t shown_rows,
                        const std::optional<Json>& pins) const {
  Json notice = Json::object();
  std::string note;
  if (has_rows()) {
    notice.set("offset", first_row_).set("returned", shown_rows).set("total", row_count_);
    if (shown_rows > 0 && shown_rows < row_count_) {
      note = fmt::format("These are rows {} to {} of {}. ", first_row_ + 1, first_row_ + shown_rows,
                         row_count_);
    }
  }
  if (start_.size() > 2) note += "This page starts within the item that the page before ended in. ";
  if (slice.next.empty()) {
    return notice.set("note", note + "This is the last `page` of this result.");
  }

  if (!slice.cut.empty()) notice.set("cut", slice.cut);
  if (slice.cut_is_json_text) notice.set("cut_is_json_text", true);
  const bool cuts_an_item = slice.next.size() > 2;
  if (cuts_an_item || !has_rows() || slice.next.front() > 0) {
    note += slice.cut.empty() ? "The result has further members. "
                              : "The value that `cut` leads to is incomplete. ";
  }
  if (!pins) {
    return notice.set(
        "note", note +
                    "The call has no further pages, since to repeat it might write. "
                    "For the rest use `query`, `commit_show` or a dry run of `branch_merge`.");
  }
  PageToken token{slice.next, digest_, *pins};
  notice.set("next", token.text());
  note += "For more, repeat the call with `page` set to the value of `next`";
  if (cuts_an_item) {
    token.place.pop_back();
    ++token.place.back();
    notice.set("skip", token.text());
    note += ", or of `skip` to pass over the rest of that value";
  }
  if (!result_["commit"].is_null()) note += ". The write is complete, and that does not repeat it";
  return notice.set("note", note + '.');
}

Json ResultPage::json(const std::optional<Json>& pins) const {
  if (is_whole_) return result_;
  const JsonSlice slice = this->slice();
  const std::span<const Json> parts = items_of(slice.value);
  const size_t first_part = start_.empty() ? 0 : start_.front();

  Json page = Json::object({{"page", nullptr}});
  for (const auto& [name, value] : *result_.as_object()) {
    const auto part =
        static_cast<size_t>(std::ranges::find(shared_names_, name) - shared_names_.begin());
    if (part == shared_names_.size()) {
      page.set(name, value);
    } else if (part >= first_part && part - first_part < parts.size()) {
      page.set(name, parts[part - first_part]);
    } else if (name == rows_member_) {
      page.set(name, Json::array());
    }
  }
  Json notice = this->notice(slice, items_of(page[rows_member_]).size(), pins);
  if (const Json::Object* own = result_["page"].as_object()) {
    for (const auto& [name, value] : *own) notice.set(name, value);
  }
  if (!slice.next.empty()) {
    for (const std::string_view name : kOnwardMembers) {
      notice.erase(name);
      if (std::ranges::count(shared_names_, name) == 0) page.erase(name);
    }
  }
  return std::move(page.set("page", std::move(notice)));
}

}  // namespace omnigraph
