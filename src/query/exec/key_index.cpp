#include "query/exec/key_index.h"

#include <array>
#include <utility>

#include "query/exec/evaluate.h"
#include "query/exec/execution.h"
#include "query/plan/analysis.h"

namespace omnigraph {
namespace {

constexpr uint64_t kSmallIntegers = 1 << 16;
// Filling this many entries of an array costs about as much as one search of a hash table.
constexpr uint64_t kEntriesPerSearch = 32;

// Interleaves small numbers so that a pair of them is a small number too.
Column paired(const Selection& left, const Selection& right) {
  Column pairs;
  pairs.words.resize(left.size());
  for (size_t row = 0; row < left.size(); ++row) {
    const uint64_t high = uint64_t{left[row]} >> 8 << 24 | right[row] >> 8;
    pairs.words[row] =
        static_cast<int64_t>(high << 16 | (left[row] & 0xFF) << 8 | (right[row] & 0xFF));
  }
  return pairs;
}

}  // namespace

uint32_t ValueIndex::insert_text(std::string_view text) {
  if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
  texts_.emplace(stored_.store(text), size_);
  stored_bytes_ += text.size();
  return size_++;
}

void ValueIndex::insert_texts(const Column& cells, Selection& numbers) {
  // Equal cells of a dictionary page are the same bytes, so their address spares hashing them.
  struct Recent {
    const char* data = nullptr;
    uint32_t size = 0;
    uint32_t number = kNoKey;
  };
  constexpr size_t kRecentBits = 9;
  std::vector<Recent> recents(numbers.size() >= 256 ? size_t{1} << kRecentBits : 0);
  for (size_t row = 0; row < numbers.size(); ++row) {
    const std::string_view text = cells.bytes[row];
    if (cells.is_null(row)) {
      numbers[row] = number_of(null_);
    } else if (recents.empty() || text.empty()) {
      numbers[row] = insert_text(text);
    } else {
      const auto address = reinterpret_cast<uintptr_t>(text.data());
      Recent& recent = recents[address * 0x9E3779B97F4A7C15U >> (64 - kRecentBits)];
      if (recent.data != text.data() || recent.size != text.size()) {
        recent = {text.data(), static_cast<uint32_t>(text.size()), insert_text(text)};
      }
      numbers[row] = recent.number;
    }
  }
}

void ValueIndex::insert_words(const Column& cells, Selection& numbers) {
  inserted_ += numbers.size();
  if (dense_.empty() && inserted_ * kEntriesPerSearch >= dense_limit_) {
    dense_.assign(dense_limit_, kNoKey);
    for (const auto& [word, number] : words_) {
      if (static_cast<uint64_t>(word) < dense_limit_) dense_[static_cast<size_t>(word)] = number;
    }
  }
  for (size_t row = 0; row < numbers.size(); ++row) {
    const int64_t word = key_word(cells.words[row]);
    if (cells.is_null(row)) {
      numbers[row] = number_of(null_);
    } else if (static_cast<uint64_t>(word) < dense_.size()) {
      numbers[row] = number_of(dense_[static_cast<size_t>(word)]);
    } else {
      numbers[row] = number_of(words_.try_emplace(word, kNoKey).first->second);
    }
  }
}

Selection ValueIndex::insert(const Column& cells) {
  Selection numbers(cells.size());
  cells.layout == Layout::kWords ? insert_words(cells, numbers) : insert_texts(cells, numbers);
  return numbers;
}

Selection ValueIndex::find(const Column& cells) const {
  Selection numbers(cells.size(), kNoKey);
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (cells.is_null(row)) continue;
    if (cells.layout == Layout::kBytes) {
      const auto known = texts_.find(cells.bytes[row]);
      if (known != texts_.end()) numbers[row] = known->second;
      continue;
    }
    const int64_t word = key_word(cells.words[row]);
    if (static_cast<uint64_t>(word) < dense_.size()) {
      numbers[row] = dense_[static_cast<size_t>(word)];
    } else if (const auto known = words_.find(word); known != words_.end()) {
      numbers[row] = known->second;
    }
  }
  return numbers;
}

uint64_t ValueIndex::size_bytes() const {
  return dense_.size() * sizeof(uint32_t) + words_.bucket_count() * sizeof(*words_.begin()) +
         texts_.bucket_count() * sizeof(*texts_.begin()) + stored_bytes_;
}

void KeyIndex::add_column(ValueIndex column) {
  if (!columns_.empty()) pairs_.emplace_back(Domain::kSigned, kSmallIntegers);
  columns_.push_back(std::move(column));
}

Selection KeyIndex::insert(std::span<const ColumnPtr> keys, size_t rows) {
  if (keys.empty()) return Selection(rows, 0);
  Selection numbers = columns_[0].insert(*keys[0]);
  for (size_t i = 1; i < keys.size(); ++i) {
    numbers = pairs_[i - 1].insert(paired(numbers, columns_[i].insert(*keys[i])));
  }
  return numbers;
}

Selection KeyIndex::find(std::span<const ColumnPtr> keys, size_t rows) const {
  if (keys.empty()) return Selection(rows, 0);
  Selection numbers = columns_[0].find(*keys[0]);
  for (size_t i = 1; i < keys.size(); ++i) {
    numbers = pairs_[i - 1].find(paired(numbers, columns_[i].find(*keys[i])));
  }
  return numbers;
}

uint32_t KeyIndex::size() const {
  if (columns_.empty()) return 1;
  return pairs_.empty() ? columns_[0].size() : pairs_.back().size();
}

uint64_t KeyIndex::size_bytes() const {
  uint64_t bytes = 0;
  for (const ValueIndex& index : columns_) bytes += index.size_bytes();
  for (const ValueIndex& index : pairs_) bytes += index.size_bytes();
  return bytes;
}

ValueIndex index_for(const Execution& execution, const ir::Expr& key) {
  if (!is_entity(execution.query, key)) return {domain_of(key.type), kSmallIntegers};
  const bool is_node = execution.query.variables[key.index].kind == ir::Variable::Kind::kNode;
  return {Domain::kSigned, is_node ? execution.table_of(key.index).ordinal_limit() : 0};
}

KeyIndex index_for(const Execution& execution, std::span<const ir::Expr* const> keys) {
  KeyIndex index;
  for (const ir::Expr* key : keys) index.add_column(index_for(execution, *key));
  return index;
}

Result<std::vector<ColumnPtr>> evaluate_keys(Execution& execution,
                                             std::span<const ir::Expr* const> keys,
                                             const Batch& rows) {
  std::vector<ColumnPtr> columns;
  for (const ir::Expr* key : keys)
    columns.push_back(OG_TRY(evaluate_identity(execution, *key, rows)));
  return columns;
}

Selection first_appearances(const Selection& numbers, uint32_t known) {
  Selection rows;
  for (uint32_t row = 0; row < numbers.size(); ++row) {
    if (numbers[row] == known + rows.size()) rows.push_back(row);
  }
  return rows;
}

}  // namespace omnigraph
