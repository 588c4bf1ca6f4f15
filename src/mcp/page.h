#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/pending_rows.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/memory_budget.h"
#include "mcp/json_slice.h"

namespace omnigraph {

// The most text in a tool's result: about ten thousand tokens.
inline constexpr size_t kPageBytes = 40 * kKiB;

// One page of a result or of an error's body. Its short members are on every page. The others are
// shared out in order, the rows first. Of those it holds only what the page can show.
class ResultPage final : public RowSink {
 public:
  // `rows_member` may be empty, or absent from the result. `start` is empty for the first page.
  ResultPage(std::string_view rows_member, JsonPlace start, size_t most_rows);

  Status begin(const Json& result) override;
  bool reads_members() const override { return false; }
  Status add(const Json& row) override;
  // Call once, after any rows that came apart from the result.
  Status finish(Json result);

  const Json& result() const { return result_; }
  // Whether the page is all of the result.
  bool is_whole() const { return is_whole_; }
  // Equal for two results whose pages fit together.
  uint64_t digest() const { return digest_; }
  // The commit that the result was read from; empty if it names none.
  std::string commit() const;

  // The page, led by a notice unless it is whole. `pins` are for the token of the next page, and
  // there is none without them.
  Json json(const std::optional<Json>& pins) const;

 private:
  bool has_rows() const { return result_.find(rows_member_) != nullptr; }
  bool is_within_rows() const { return start_.empty() || start_.front() == 0; }
  JsonSlice slice() const;
  Json notice(const JsonSlice& slice, size_t shown_rows, const std::optional<Json>& pins) const;

  std::string_view rows_member_;
  JsonPlace start_;
  size_t most_rows_;

  size_t first_row_;
  Json::Array rows_;  // from first_row_ on, up to the first that is past the page
  size_t rows_bytes_ = 0;
  size_t row_count_ = 0;
  std::string first_rows_commit_;
  std::string row_text_;
  // Only for a read's rows. A write has committed by now, and must not be reported as refused.
  std::optional<MemoryReservation> memory_;

  Json result_;
  std::vector<std::string> shared_names_;  // of the members that are shared out
  size_t repeated_bytes_ = 0;              // of the others
  uint64_t digest_ = 0;
  bool is_whole_ = false;
};

}  // namespace omnigraph
