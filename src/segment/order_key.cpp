#include "segment/order_key.h"

#include <bit>
#include <cstring>

#include "segment/order_key_reader.h"

namespace omnigraph {
namespace {

// Inside a text a zero byte is followed by the first of these, so that the second can end it.
constexpr char kEscapedZero = '\xff';
constexpr std::string_view kEndOfText{"\0\1", 2};

OrderMember::Kind order_kind_of(const Type& type) {
  using enum OrderMember::Kind;
  if (type.is(Scalar::kString)) return kText;
  return type.is_float() ? kFloat : type.is(Scalar::kU64) ? kUnsigned : kSigned;
}

OrderDefinition define_order(std::vector<OrderMember> members, std::optional<OrderMember> last) {
  if (last) members.push_back(*last);
  std::string identity;
  ByteWriter out(identity);
  for (const OrderMember& member : members) {
    out.fixed(member.column);
    out.fixed(member.kind);
  }
  return {std::move(members), hash64(identity, 0)};
}

}  // namespace

uint64_t OrderMember::rank_of(int64_t word) const {
  constexpr int64_t kSignBit = std::numeric_limits<int64_t>::min();
  if (kind == Kind::kFloat && word < 0) word = kSignBit - word;
  return static_cast<uint64_t>(kind == Kind::kUnsigned ? word : word ^ kSignBit);
}

void append_text_prefix(std::string_view prefix, std::string& key) {
  key += kValueTag;
  prefix = prefix.substr(0, kMostOrderKeyBytes);
  for (size_t zero = prefix.find('\0'); zero != prefix.npos; zero = prefix.find('\0')) {
    key += prefix.substr(0, zero + 1);
    key += kEscapedZero;
    prefix.remove_prefix(zero + 1);
  }
  key += prefix;
}

void OrderMember::append(const Cell& cell, std::string& key) const {
  if (cell.is_null) {
    key += kNullTag;
  } else if (kind == Kind::kText) {
    append_text_prefix(cell.bytes, key);
    key += kEndOfText;
  } else {
    key += kValueTag;
    ByteWriter(key).fixed(std::byteswap(rank_of(cell.word)));
  }
}

size_t OrderMember::size_in(std::string_view key) const {
  if (key.empty() || key[0] == kNullTag) return std::min<size_t>(key.size(), 1);
  if (kind != Kind::kText) return std::min(key.size(), 1 + sizeof(uint64_t));
  const size_t end = key.find(kEndOfText);
  return end == key.npos ? key.size() : end + kEndOfText.size();
}

std::optional<Column> take_member(const OrderMember& member, std::span<std::string_view> keys) {
  using enum OrderMember::Kind;
  constexpr int64_t kSignBit = std::numeric_limits<int64_t>::min();
  Column cells(member.layout());
  member.kind == kText ? cells.bytes.reserve(keys.size()) : cells.words.reserve(keys.size());
  bool is_exact = true;
  for (std::string_view& rest : keys) {
    const std::string_view key = rest;
    size_t size = 1;
    if (key.starts_with(kNullTag)) {
      cells.append_null();
    } else if (member.kind == kText) {
      const size_t zero = key.find('\0');
      const bool is_end = zero != key.npos && key.substr(zero).starts_with(kEndOfText);
      is_exact = is_exact && is_end;
      if (is_end) cells.append_view(key.substr(1, zero - 1));
      size = is_end ? zero + kEndOfText.size() : member.size_in(key);
    } else if (key.size() > sizeof(uint64_t)) {
      uint64_t rank = 0;
      std::memcpy(&rank, &key[1], sizeof rank);
      auto word = static_cast<int64_t>(std::byteswap(rank));
      if (member.kind != kUnsigned) word ^= kSignBit;
      if (member.kind == kFloat && word < 0) word = kSignBit - word;
      is_exact = is_exact && (member.kind != kFloat || word != 0);
      cells.append_word(word);
      size += sizeof rank;
    } else {
      is_exact = false;
      size = key.size();
    }
    rest.remove_prefix(size);
  }
  return is_exact ? std::optional(std::move(cells)) : std::nullopt;
}

std::vector<OrderedIndex> ordered_indexes(const EntityType& type, const TableLayout& layout) {
  std::vector<OrderedIndex> indexes;
  const auto add = [&](const Members& declared, bool is_unique) {
    OrderedIndex index;
    std::vector<OrderMember> members;
    bool is_total = declared == type.key;
    for (const ColumnId column : declared) {
      const std::optional<size_t> property = type.index_of(column);
      if (!property || !type.properties[*property].type.is_plain()) return;
      index.members.push_back(column);
      members.push_back(
          {layout.stored_column(column), order_kind_of(type.properties[*property].type)});
      if (members.back().column != kIdColumn) continue;
      is_total = true;
      break;
    }
    if (members.empty() || std::ranges::count(indexes, index.members, &OrderedIndex::members) > 0) {
      return;
    }
    constexpr OrderMember kId{kIdColumn, OrderMember::Kind::kText};
    index.by_id = define_order(members, is_total ? std::nullopt : std::optional(kId));
    if (!is_total && !is_unique) {
      index.by_ordinal = define_order(members, OrderMember{kOrdinalMember});
    }
    indexes.push_back(std::move(index));
  };
  add(type.key, true);
  for (const Members& members : type.uniques) add(members, true);
  for (const Members& members : type.indexes) add(members, false);
  return indexes;
}

KeyRange KeyRange::starting_with(std::string_view prefix) {
  const size_t last = prefix.find_last_not_of('\xff');
  if (last == prefix.npos) return {};
  KeyRange range{std::string(prefix), std::string(prefix.substr(0, last + 1))};
  range.past.back() = static_cast<char>(static_cast<uint8_t>(range.past.back()) + 1);
  return range;
}

void KeyRange::intersect(const KeyRange& other) {
  if (other.first > first) first = other.first;
  if (other.past < past) past = other.past;
}

KeyRange KeyRange::for_cut_keys() const {
  const bool is_cut = past.size() > kMostOrderKeyBytes;
  return {first.substr(0, kMostOrderKeyBytes),
          is_cut ? starting_with(past.substr(0, kMostOrderKeyBytes)).past : past};
}

}  // namespace omnigraph
