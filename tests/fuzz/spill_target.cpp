#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "fuzz/targets.h"
#include "query/exec/row_queue.h"
#include "segment/posting_sorter.h"
#include "support/results.h"
#include "transfer/export/line_sorter.h"

namespace omnigraph::fuzz {
namespace {

using testing::must;

void spill_lines(std::vector<std::string_view> lines) {
  LineSorter sorter(64);
  for (const std::string_view line : lines) {
    std::string keyed;
    LineSorter::append_line(keyed, line, line);
    must(sorter.add(std::move(keyed)));
  }
  std::vector<std::string> merged;
  must(sorter.finish([&](std::string_view line) {
    merged.emplace_back(line);
    return Status();
  }));
  std::ranges::sort(lines);
  OG_ASSERT(std::ranges::equal(merged, lines));
}

// Postings with equal keys and values keep their order.
void spill_postings(const std::vector<uint32_t>& words) {
  std::vector<Posting> postings;
  PostingSorter sorter;
  for (const uint32_t word : words) {
    postings.push_back({word >> 8, word & 3, static_cast<uint32_t>(postings.size())});
    sorter.add(postings.back());
    if (word % 7 == 0) must(sorter.spill());
  }
  std::vector<Posting> merged;
  must(sorter.drain([&](std::span<const Posting> some) {
    merged.insert(merged.end(), some.begin(), some.end());
    return Status();
  }));
  std::ranges::stable_sort(postings, {}, &Posting::sort_key);
  OG_ASSERT(std::ranges::equal(merged, postings, {}, &Posting::edge, &Posting::edge));
}

void pack_ordinals(const std::vector<Ordinal>& ordinals) {
  HeldBatch held{.rows = {.size = ordinals.size(), .bindings = {{.ordinals = ordinals}}}};
  held.pack();
  held.unpack();
  OG_ASSERT(held.rows.bindings.front().ordinals == ordinals);
}

}  // namespace

// A spill file has no name, and only the process that wrote it reads it. So the input is what is
// spilt, which must come back whole and in order.
void spill(std::string_view input) {
  spill_lines(split(input, '\n'));
  std::vector<uint32_t> words;
  for (ByteReader in(input); !in.at_end();) words.push_back(in.fixed<uint32_t>());
  spill_postings(words);
  pack_ordinals(words);
}

}  // namespace omnigraph::fuzz
