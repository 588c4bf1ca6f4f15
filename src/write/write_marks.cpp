#include "write/write_marks.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "blob/blob_value.h"

namespace omnigraph {
namespace {

std::string provisional_key(const MarkOrigin& origin) {
  std::string key = "l";
  ByteWriter(key).fixed(origin.hash);
  return key;
}

}  // namespace

MarkOrigin MarkOrigin::provisional(Ulid id) {
  return {.kind = Kind::kProvisional, .hash = hash64(id.text(), 0)};
}

MarkOrigin mark_origin(Draft& draft, Dependence dependence) {
  if (!draft.is_aside || dependence.empty()) return MarkOrigin::of_commit(draft.label.id);
  if (!std::exchange(draft.has_provisional_marks, true)) {
    draft.at_commit.emplace_back(
        [id = draft.label.id](Draft& commit, WriteResult&) -> Result<bool> {
          OG_TRY(record_commit_of_provisional(commit, id));
          return true;
        });
  }
  return MarkOrigin::provisional(draft.label.id);
}

std::string encode_marks(const WriteMarks& marks) {
  std::string stored;
  ByteWriter out(stored);
  for (auto first = marks.begin(); first != marks.end();) {
    const auto past = std::find_if(first, marks.end(), [&](const WriteMark& mark) {
      return mark.origin != first->origin || mark.is_overwritten != first->is_overwritten;
    });
    const MarkOrigin& origin = first->origin;
    out.byte(2 * std::to_underlying(origin.kind) + (first->is_overwritten ? 1 : 0));
    if (origin.kind != MarkOrigin::Kind::kProvisional) origin.commit.encode(out);
    if (origin.kind != MarkOrigin::Kind::kCommit) out.fixed(origin.hash);
    out.varint(past - first);
    for (; first != past; ++first) out.varint(std::to_underlying(first->property));
  }
  return stored;
}

Result<WriteMarks> decode_marks(std::string_view stored) {
  WriteMarks marks;
  ByteReader in(stored);
  while (!in.at_end()) {
    const uint8_t flags = in.byte();
    MarkOrigin origin{.kind = static_cast<MarkOrigin::Kind>(flags / 2)};
    if (origin.kind > MarkOrigin::Kind::kProvisional) in.fail();
    if (origin.kind != MarkOrigin::Kind::kProvisional) origin.commit = CommitPosition::decode(in);
    if (origin.kind != MarkOrigin::Kind::kCommit) origin.hash = in.fixed<uint64_t>();
    for (size_t left = in.count(); left > 0; --left) {
      marks.push_back({origin, PropertyId{in.varint()}, flags % 2 == 1});
    }
  }
  if (!in.ok()) return corrupt("write marks", "a row's marks are malformed");
  return marks;
}

Result<WriteMarks> read_marks(const Snapshot& snapshot, std::string_view stored) {
  WriteMarks marks;
  for (WriteMark& mark : OG_TRY(decode_marks(stored))) {
    if (mark.origin.kind == MarkOrigin::Kind::kProvisional) {
      const WriteMarks record = OG_TRY(find_detached_marks(snapshot, provisional_key(mark.origin)));
      if (record.empty()) continue;  // erased by a cleanup, since every branch has the write
      mark.origin = record.front().origin;
    }
    marks.push_back(mark);
  }
  return marks;
}

Result<std::string> marks_after_write(std::string_view stored, std::span<const PropertyId> written,
                                      Dependence dependence, const MarkOrigin& origin) {
  if (stored.empty() && dependence.empty()) return std::string();
  WriteMarks marks = OG_TRY(decode_marks(stored));
  for (WriteMark& mark : marks) {
    if (std::ranges::count(written, mark.property) > 0) mark.is_overwritten = true;
  }
  const auto add = [&](PropertyId property) {
    // A streamed line may reach a branch without the other writes that came before it here.
    std::erase_if(marks, [&](const WriteMark& mark) {
      return mark.property == property && mark.origin.is_streamed() == origin.is_streamed();
    });
    marks.push_back({origin, property});
  };
  std::ranges::for_each(dependence, add);
  if (std::ranges::count(dependence, kWholeRow) > 0) std::ranges::for_each(written, add);
  return encode_marks(marks);
}

std::vector<PropertyId> differing_properties(const EntityType& type, std::span<const Value> left,
                                             std::span<const Value> right) {
  std::vector<PropertyId> differing;
  for (size_t index = 0; index < type.properties.size(); ++index) {
    if (!has_same_content(left[index], right[index])) {
      differing.push_back(type.properties[index].id);
    }
  }
  return differing;
}

// A hash keeps the record small, and the id of a deleted row out of the graph. A collision could
// at worst make two rows share their marks.
std::string detached_marks_key(TypeId type, std::string_view id) {
  std::string key;
  ByteWriter(key).fixed(hash64(id, std::to_underlying(type)));
  return key;
}

std::string detached_marks_key(TypeId type) {
  std::string key = "t";
  ByteWriter(key).fixed(type);
  return key;
}

Result<WriteMarks> find_detached_marks(const Snapshot& snapshot, std::string_view key) {
  const Table& table = snapshot.table(kDetachedMarksTable);
  if (table.row_count() == 0) return WriteMarks();
  const std::optional<Ordinal> ordinal = OG_TRY(table.find(key));
  if (!ordinal) return WriteMarks();
  const Row row = OG_TRY(table.row(*ordinal));
  return read_marks(snapshot, row.values.front().as_string());
}

Status set_detached_marks(SnapshotEditor& editor, std::string key, const WriteMarks& marks) {
  const Row row{.id = std::move(key), .values = {Value(encode_marks(marks))}};
  if (const auto ordinal = OG_TRY(editor.snapshot().table(kDetachedMarksTable).find(row.id))) {
    editor.replace(kDetachedMarksTable, *ordinal, row);
  } else {
    OG_TRY(editor.add(kDetachedMarksTable, row));
  }
  return {};
}

Status detach_marks(Draft& draft, TypeId type, std::string_view id, std::string_view stored,
                    Dependence dependence) {
  WriteMarks marks;
  if (!dependence.empty()) {
    marks.push_back({mark_origin(draft, dependence), kWholeRow});
  } else {
    WriteMarks of_row = OG_TRY(read_marks(draft.editor.snapshot(), stored));
    if (draft.has_provisional_marks) {
      // The draft's own have no record yet, so they were left out.
      const MarkOrigin own = MarkOrigin::provisional(draft.label.id);
      std::ranges::copy_if(OG_TRY(decode_marks(stored)), std::back_inserter(of_row),
                           [&](const WriteMark& mark) { return mark.origin == own; });
    }
    for (const WriteMark& mark : of_row) {
      const WriteMark left{mark.origin, kWholeRow, true};
      if (std::ranges::count(marks, left) == 0) marks.push_back(left);
    }
  }
  if (marks.empty()) return {};
  return set_detached_marks(draft.editor, detached_marks_key(type, id), marks);
}

std::string cascade_marks_key(TypeId type, std::string_view id) {
  return "c" + detached_marks_key(type, id);
}

Status mark_cascade(Draft& draft, TypeId type, std::string_view id) {
  return set_detached_marks(draft.editor, cascade_marks_key(type, id),
                            {{mark_origin(draft, kOnWholeRow), kWholeRow}});
}

Result<WriteMarks> find_cascade_marks(const Snapshot& snapshot, TypeId type, std::string_view id) {
  return find_detached_marks(snapshot, cascade_marks_key(type, id));
}

// Overwritten, since it also falls on rows that a later, blind write deletes.
Status mark_absent_rows(Draft& draft, TypeId type) {
  return set_detached_marks(draft.editor, detached_marks_key(type),
                            {{MarkOrigin::of_commit(draft.label.id), kWholeRow, true}});
}

Status record_commit_of_provisional(Draft& draft, Ulid id) {
  return set_detached_marks(draft.editor, provisional_key(MarkOrigin::provisional(id)),
                            {{MarkOrigin::of_commit(draft.label.id), kWholeRow}});
}

}  // namespace omnigraph
