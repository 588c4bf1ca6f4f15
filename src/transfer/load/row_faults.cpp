#include "transfer/load/row_faults.h"

#include <algorithm>
#include <array>
#include <utility>

#include "text/input_error.h"

namespace omnigraph {
namespace {

constexpr size_t kMostFaultExamples = 3;
constexpr uint64_t kMostFaultsCounted = 1'000'000;

struct FaultWording {
  std::string_view token;
  std::string_view phrase;
};

// By FaultKind.
constexpr std::array kFaultWordings{FaultWording{"unreadable", "that cannot be read"},
                                    FaultWording{"bad_value", "with a bad value"},
                                    FaultWording{"missing_endpoint", "with a missing endpoint"},
                                    FaultWording{"key_conflict", "with an id that is taken"},
                                    FaultWording{"not_unique", "against @key or @unique"},
                                    FaultWording{"cardinality", "against @card"}};

std::string reason_at_line(const RowFault& fault, uint64_t line) {
  return fmt::format("line {}: {}", line, fault.cause.message());
}

}  // namespace

Json faults_json(const std::vector<FaultTally>& tallies) {
  Json listed = Json::array();
  for (const FaultTally& tally : tallies) {
    listed.push(
        Json::object({{"kind", kFaultWordings[static_cast<size_t>(tally.kind)].token},
                      {"subject", tally.subject.empty() ? Json() : Json(tally.subject)},
                      {"count", tally.count},
                      {"examples", Json::Array(tally.examples.begin(), tally.examples.end())}}));
  }
  return listed;
}

std::vector<FaultTally> faults_from_json(const Json& json) {
  std::vector<FaultTally> tallies;
  for (const Json& tally : items_of(json)) {
    // The last kind stands for any that a later release may record.
    const auto* wording = std::ranges::find(kFaultWordings.begin(), kFaultWordings.end() - 1,
                                            plain(tally["kind"]), &FaultWording::token);
    tallies.push_back({static_cast<FaultKind>(wording - kFaultWordings.begin()),
                       plain(tally["subject"]), tally["count"].as_uint().value_or(0),
                       plain_items(tally["examples"])});
  }
  return tallies;
}

Status RowFaults::add(const RowFault& fault, std::string_view text, uint64_t line,
                      uint64_t column) {
  if (count_++ == 0) first_ = at_line(fault.cause, file_, line, column).error();
  FaultTally& tally = tally_of(fault.kind, fault.subject);
  if (++tally.count <= kMostFaultExamples) tally.examples.push_back(reason_at_line(fault, line));
  if (!rejects_limit_bytes_) return {};
  if (!text.empty()) return keep({line, reason_at_line(fault, line), std::string(text)});
  return at_line(fault.cause.within("this row is too long for --rejects"), file_, line, column);
}

Status RowFaults::append(RowFaults later) {
  if (count_ == 0) first_ = std::move(later.first_);
  count_ += later.count_;
  for (FaultTally& more : later.tallies_) {
    FaultTally& tally = tally_of(more.kind, more.subject);
    tally.count += more.count;
    for (std::string& example : more.examples) {
      if (tally.examples.size() < kMostFaultExamples) tally.examples.push_back(std::move(example));
    }
  }
  for (RejectedRow& row : later.rejected_rows_) OG_TRY(keep(std::move(row)));
  return {};
}

bool RowFaults::is_full() const { return !rejects_limit_bytes_ && count_ >= kMostFaultsCounted; }

FaultTally& RowFaults::tally_of(FaultKind kind, std::string_view subject) {
  const auto found = std::ranges::find_if(tallies_, [&](const FaultTally& tally) {
    return tally.kind == kind && tally.subject == subject;
  });
  return found != tallies_.end() ? *found
                                 : tallies_.emplace_back(FaultTally{kind, std::string(subject)});
}

Status RowFaults::keep(RejectedRow row) {
  rejected_bytes_ += sizeof row + row.reason.size() + row.text.size();
  if (rejected_bytes_ > rejects_limit_bytes_) {
    const Failure too_many = over_limit("rejects_bytes", *rejects_limit_bytes_, rejected_bytes_);
    return Failure(too_many.error().within(
        fmt::format("{}, and too many other rows are bad", first().message())));
  }
  rejected_rows_.push_back(std::move(row));
  return {};
}

std::string RowFaults::summary() const {
  std::string lines;
  for (const FaultTally& tally : tallies_) {
    lines += fmt::format("\n  {} {}{}{}", tally.count,
                         kFaultWordings[static_cast<size_t>(tally.kind)].phrase,
                         tally.subject.empty() ? "" : " in ", tally.subject);
    for (const std::string& example : tally.examples) lines.append("\n    ").append(example);
  }
  return lines;
}

Error RowFaults::refusal(const Error& headline) const {
  if (count_ <= 1) return headline;
  Error whole =
      make_error(headline.reason(), "{}\n{}{} rows are bad, and nothing was loaded{}:{}",
                 headline.message(), is_full() ? "At least " : "", count_,
                 rejects_limit_bytes_ ? "" : " (--rejects FILE loads the others)", summary());
  if (const Json::Object* details = headline.details().as_object()) {
    for (const auto& [key, detail] : *details) whole = whole.with(key, detail);
  }
  return whole.with("faults", faults_json(tallies_));
}

}  // namespace omnigraph
