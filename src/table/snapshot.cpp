#include "table/snapshot.h"

#include "table/table_contents.h"
#include "table/table_editor.h"
#include "table/table_reads.h"

namespace omnigraph {

Snapshot::Snapshot(std::shared_ptr<SegmentStore> store)
    : store_(std::move(store)), schema_(std::make_shared<const Schema>()) {
  TableEditor::add_internal_tables(*this);
}

const Table& Snapshot::table(TypeId type) const {
  const Table* found = TableEditor::find(*this, type);
  OG_ASSERT(found != nullptr);
  if (reads_) reads_->note(type, TableReads::kAnything);
  return *found;
}

std::shared_ptr<const TableReads> Snapshot::record_reads() {
  std::vector<TypeId> ids;
  for (const EntityTypePtr& type : schema_->types) ids.push_back(type->id);
  for (const InternalTable& internal : kInternalTables) ids.push_back(internal.id);
  reads_ = std::make_shared<TableReads>(std::move(ids));
  return reads_;
}

Snapshot Snapshot::without_record_of_reads() const {
  Snapshot copy = *this;
  copy.reads_ = nullptr;
  return copy;
}

std::vector<const Table*> Snapshot::tables() const {
  std::vector<const Table*> all;
  for (const EntityTypePtr& type : schema_->types) all.push_back(&table(type->id));
  for (const InternalTable& internal : kInternalTables) {
    const Table& found = table(internal.id);
    if (internal.format == 1 || found.ordinal_limit() > 0) all.push_back(&found);
  }
  return all;
}

uint64_t Snapshot::format() const {
  uint64_t needed = schema_->format;
  for (const InternalTable& internal : kInternalTables) {
    if (internal.format > needed && table(internal.id).ordinal_limit() > 0) {
      needed = internal.format;
    }
  }
  return needed;
}

uint64_t Snapshot::tail_rows() const {
  uint64_t rows = 0;
  tables_.visit(0, ~uint64_t{0}, [&](uint64_t, const std::shared_ptr<Table>& table) {
    if (table) rows += table->tail().rows().size();
    return true;
  });
  return rows;
}

std::string encode_snapshot(const Snapshot& snapshot) {
  std::string bytes;
  ByteWriter out(bytes);
  out.sized(encode_schema(snapshot.schema()));
  const std::vector<const Table*> tables = snapshot.tables();
  out.varint(tables.size());
  for (const Table* table : tables) {
    out.fixed(table->type().id);
    out.varint(table->version());
    out.fixed(table->last_commit());
    encode_table_contents(*table, out);
  }
  return bytes;
}

Result<Snapshot> decode_snapshot(std::shared_ptr<SegmentStore> store, std::string_view bytes,
                                 Version manifest_version, std::string_view object) {
  ByteReader in(bytes);
  Result<SchemaPtr> schema = decode_schema(in.sized());
  if (!schema) return corrupt(object, "the schema is malformed");
  Snapshot snapshot(std::move(store));
  TableEditor::set_schema(snapshot, *std::move(schema), {});

  HashSet<TypeId> seen;
  for (size_t left = in.count(); left > 0; --left) {
    const auto type = in.fixed<TypeId>();
    if (TableEditor::find(snapshot, type) == nullptr) {
      return corrupt(object, "it has a table that is not in its schema");
    }
    TableEditor editor(snapshot, type);
    const auto key = [&] { return editor.table().type().table_key(); };
    if (!seen.insert(type).second) return corrupt(object, "it has two states of " + key());
    editor.set_version(in.varint());
    editor.set_last_commit(in.fixed<Ulid>());
    const TableContents contents = decode_table_contents(in);
    if (!in.ok() || !editor.set_contents(contents)) return corrupt(object, key() + " is malformed");
    if (editor.table().version() > manifest_version) {
      return corrupt(object, fmt::format("{} is at version {}, above the manifest's {}", key(),
                                         editor.table().version(), manifest_version));
    }
  }
  if (!in.ok() || !in.at_end() || seen.size() != snapshot.tables().size()) {
    return corrupt(object, "the list of tables is malformed");
  }
  return snapshot;
}

}  // namespace omnigraph
