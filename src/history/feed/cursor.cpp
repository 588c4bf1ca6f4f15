#include "history/feed/cursor.h"

#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

bool names_two_commits(Cursor::Purpose purpose) {
  return purpose == Cursor::Purpose::kBranchDiffPage || purpose == Cursor::Purpose::kPointDiffPage;
}

}  // namespace

uint64_t digest_of_filter(const ChangeFilter& filter) {
  std::string bytes;
  ByteWriter out(bytes);
  for (std::vector<std::string> values : {filter.kinds, filter.types, filter.ops}) {
    sort_distinct(values);
    out.varint(values.size());
    for (const std::string& value : values) out.sized(value);
  }
  return hash64(bytes);
}

Failure reject_cursor(std::string_view cause) {
  return fail(Reason::kInvalidInput, "change cursor rejected: {}", cause);
}

std::string Cursor::encode(const ChangeFilter& filter) const {
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(purpose);
  out.fixed(digest_of_filter(filter));
  out.fixed(branch);
  out.fixed(commit);
  if (names_two_commits(purpose)) out.fixed(target);
  if (position) {
    out.fixed(position->kind);
    out.fixed(position->type);
    out.sized(position->id);
  }
  if (last_purge > 0 || filter.visibility != 0) out.varint(last_purge);
  if (filter.visibility != 0) out.fixed(filter.visibility);
  out.fixed(hash64(bytes));
  return to_hex(bytes);
}

Result<Cursor> Cursor::decode(std::string_view text, Purpose purpose, const ChangeFilter& filter) {
  FilteredCursor read = OG_TRY(read_any_cursor(text, purpose));
  if (read.filter_digest != digest_of_filter(filter)) {
    return reject_cursor("it was made under other kind, type or op filters");
  }
  if (read.visibility != filter.visibility) return reject_other_visibility();
  return std::move(read.cursor);
}

Result<FilteredCursor> read_any_cursor(std::string_view text, Cursor::Purpose purpose) {
  using Purpose = Cursor::Purpose;
  const std::string bytes = from_hex(text).value_or("");
  ByteReader whole(bytes);
  const std::string_view body = whole.raw(bytes.size() - sizeof(uint64_t));
  if (whole.fixed<uint64_t>() != hash64(body) || !whole.ok()) {
    return reject_cursor("it is damaged or cut short");
  }

  ByteReader in(body);
  Cursor cursor{.purpose = purpose};
  if (in.fixed<Purpose>() != purpose) {
    return reject_cursor(purpose == Purpose::kFeed ? "this is a page token, not a cursor"
                                                   : "this is not a page token of this listing");
  }
  const auto digest = in.fixed<uint64_t>();
  cursor.branch = in.fixed<BranchId>();
  cursor.commit = in.fixed<Ulid>();
  if (names_two_commits(purpose)) cursor.target = in.fixed<Ulid>();
  if (purpose != Purpose::kFeed) {
    cursor.position = {in.fixed<EntityKind>(), in.fixed<TypeId>(), std::string(in.sized())};
  }
  if (!in.at_end()) cursor.last_purge = in.varint();
  const uint64_t visibility = in.at_end() ? 0 : in.fixed<uint64_t>();
  if (!in.ok() || !in.at_end()) return reject_cursor("it is damaged or cut short");
  return FilteredCursor{std::move(cursor), digest, visibility};
}

Failure reject_other_visibility() {
  return reject_cursor(
      "it was made for a reader who may see other types or properties; start again from a "
      "baseline");
}

}  // namespace omnigraph
