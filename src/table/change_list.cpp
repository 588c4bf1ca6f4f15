#include "table/change_list.h"

#include <utility>

#include "table/row_codec.h"

namespace omnigraph {
namespace {

void read_change_fields(ByteReader& in, Change& change) {
  switch (change.kind) {
    case ChangeKind::kAddRow:
    case ChangeKind::kReplaceRow:
    case ChangeKind::kEraseRow:
      change.ordinal = decode_ordinal(in);
      change.bytes = in.sized();
      break;
    case ChangeKind::kSetSchema: change.bytes = in.sized(); break;
    case ChangeKind::kReserve: change.ordinal = decode_ordinal(in); break;
    case ChangeKind::kAddSegment:
      change.contents = {.segments = {decode_segment_ref(in)}};
      if (in.byte() != 0) change.contents.id_ranges.push_back(decode_id_range(in));
      break;
    case ChangeKind::kAdopt:
      change.rows_changed = in.byte() != 0;
      change.last_commit = in.fixed<Ulid>();
      [[fallthrough]];
    case ChangeKind::kRestack: change.contents = decode_table_contents(in); break;
    case ChangeKind::kRedacted: {
      const uint8_t flag = in.byte();
      if (flag > 1) in.fail();
      change.in_bulk = flag != 0;
      break;
    }
    case ChangeKind::kClear:
    case ChangeKind::kTouch: break;
    default: in.fail();
  }
}

}  // namespace

bool ChangeReader::next(Change& change) {
  while (!in_.at_end()) {
    const auto kind = in_.fixed<ChangeKind>();
    if (kind == ChangeKind::kSelectTable) {
      selected_ = in_.fixed<TypeId>();
      continue;
    }
    const bool is_schema = kind == ChangeKind::kSetSchema;
    if (!is_schema && !selected_) in_.fail();
    change = {.kind = kind, .table = is_schema ? TypeId{} : selected_.value_or(TypeId{})};
    read_change_fields(in_, change);
    return in_.ok();
  }
  return false;
}

Status ChangeReader::finish(std::string_view object) const {
  return in_.ok() ? Status() : corrupt(object, "a change is malformed");
}

Result<std::vector<Change>> split_changes(std::string_view changes, std::string_view object) {
  std::vector<Change> list;
  ChangeReader reader(changes);
  for (Change change; reader.next(change); list.push_back(std::exchange(change, {}))) {
    if (change.is_row() && !is_well_formed_row(change.bytes, false)) {
      return corrupt(object, "a row is malformed");
    }
  }
  OG_TRY(reader.finish(object));
  return list;
}

void ChangeJoiner::add(const Change& change) {
  ByteWriter out(changes_);
  if (change.kind != ChangeKind::kSetSchema && selected_ != change.table) {
    out.fixed(ChangeKind::kSelectTable);
    out.fixed(change.table);
    selected_ = change.table;
  }
  out.fixed(change.kind);
  switch (change.kind) {
    case ChangeKind::kAddRow:
    case ChangeKind::kReplaceRow:
    case ChangeKind::kEraseRow: out.varint(change.ordinal); [[fallthrough]];
    case ChangeKind::kSetSchema: out.sized(change.bytes); break;
    case ChangeKind::kReserve: out.varint(change.ordinal); break;
    case ChangeKind::kAddSegment:
      encode_segment_ref(change.contents.segments.front(), out);
      out.byte(change.contents.id_ranges.empty() ? 0 : 1);
      for (const IdRange& range : change.contents.id_ranges) encode_id_range(range, out);
      break;
    case ChangeKind::kAdopt:
      out.byte(change.rows_changed ? 1 : 0);
      out.fixed(change.last_commit);
      [[fallthrough]];
    case ChangeKind::kRestack: encode_table_contents(change.contents, out); break;
    case ChangeKind::kRedacted: out.byte(change.in_bulk ? 1 : 0); break;
    case ChangeKind::kSelectTable:
    case ChangeKind::kClear:
    case ChangeKind::kTouch: break;
  }
}

}  // namespace omnigraph
