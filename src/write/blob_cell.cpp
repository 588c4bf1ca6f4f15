#include "write/blob_cell.h"

#include <atomic>
#include <optional>
#include <tuple>
#include <utility>

#include "base/strings.h"
#include "blob/blob_value.h"
#include "branch/pin.h"
#include "write/draft_writer.h"

namespace omnigraph {
namespace {

// Content this small is written like a mutation's, without the cost of a pin.
constexpr uint64_t kLeastPinnedBlobBytes = 16 * 1024;

struct BlobPlace {
  const EntityType* type = nullptr;
  size_t property = 0;
};

Result<BlobPlace> find_blob_property(const Snapshot& state, const BlobCell& cell,
                                     const Visibility& visibility) {
  const SchemaPtr schema = visibility.narrow(state.shared_schema());
  const bool is_edge = cell.kind == EntityKind::kEdge;
  const EntityType* type = is_edge ? schema->find_edge(cell.type) : schema->find_node(cell.type);
  if (type == nullptr) {
    return fail(Reason::kInvalidInput, "unknown {} type {}", is_edge ? "edge" : "node",
                in_quotes(cell.type));
  }
  const std::optional<size_t> index = type->index_of(cell.property);
  if (!index || !type->properties[*index].type.is(Scalar::kBlob)) {
    return fail(Reason::kInvalidInput, "{} has no Blob property {}", type->name,
                in_quotes(cell.property));
  }
  const EntityType* whole = state.schema().find(type->id);
  return BlobPlace{whole, *whole->index_of(cell.property)};
}

Result<Ordinal> find_blob_row(const Table& table, const BlobCell& cell) {
  if (const std::optional<Ordinal> ordinal = OG_TRY(table.find(cell.id))) return *ordinal;
  return fail(Reason::kNotFound, "there is no {} {}", table.type().name, in_quotes(cell.id));
}

Status set_blob_cell(Draft& draft, const BlobCell& cell, const Value& reference,
                     const BlobCondition& condition) {
  const auto [type, property] =
      OG_TRY(find_blob_property(draft.base.snapshot, cell, draft.options.rights.visible));
  const Table& table = draft.base.snapshot.table(type->id);
  const Ordinal ordinal = OG_TRY(find_blob_row(table, cell));
  Row row = OG_TRY(table.row(ordinal));
  if (condition) OG_TRY(condition(row.values[property]));
  if (reference.is_null() && row.values[property].is_null()) return {};
  row.values[property] = reference;
  DraftWriter writer(draft);
  Dependence dependence = dependence_of(draft.options);
  if (condition && dependence.empty()) dependence = {&type->properties[property].id, 1};
  OG_TRY(writer.rewrite(*type, ordinal, std::move(row), {&property, 1}, dependence));
  return writer.validate();
}

}  // namespace

std::string BlobCell::label() const {
  return fmt::format("{}.{} of {}", type, property, in_quotes(id));
}

Result<Value> read_blob_cell(const Snapshot& state, const BlobCell& cell,
                             const Visibility& visibility) {
  const BlobPlace place = OG_TRY(find_blob_property(state, cell, visibility));
  const Property& property = place.type->properties[place.property];
  const Table& table = state.table(place.type->id);
  const Ordinal ordinal = OG_TRY(find_blob_row(table, cell));
  return OG_TRY(table.gather(property.column, {&ordinal, 1})).value(0, property.type);
}

Result<OutcomeOf<PutBlobResult>> put_blob(Graph& graph, const BlobCell& cell, ByteSource& content,
                                          WriteOptions options, const BlobCondition& condition,
                                          const Interrupt& interrupt) {
  // A misspelt name is refused before the upload. Only the commit may judge the row, which a
  // replay does not need.
  OG_TRY(find_blob_property(OG_TRY(graph.head(options.branch))->snapshot, cell,
                            options.rights.visible));
  std::optional<LoadPin> pin;
  if (!content.size() || *content.size() > kLeastPinnedBlobBytes) {
    pin.emplace(OG_TRY(LoadPin::take(graph)));
  }
  const Value reference = OG_TRY(blob_from_source(graph.segments(), content, interrupt));
  const Blob blob = OG_TRY(Blob::decode(reference.as_string()));
  const std::string etag = blob.etag();
  if (options.idempotency) {
    Sha256& digest = options.idempotency->request_digest;
    digest = sha256(std::string(bytes_of(digest)) + etag);
  }
  std::atomic<bool> may_be_named = false;
  const Prepare put = [&](Draft& draft) -> Result<WriteResult> {
    may_be_named = true;
    OG_TRY(set_blob_cell(draft, cell, reference, condition));
    return PutBlobResult{blob.size(), etag};
  };
  auto outcome = outcome_as<PutBlobResult>(graph.write(options, put));
  // A purge may have taken it out of the stored result.
  if (outcome && outcome->replayed) outcome->result.etag = etag;

  // A replay's content may have been purged since. Whatever else nothing names is left to a
  // cleanup.
  const bool is_refused = !outcome && (outcome.error().reason() == Reason::kPreconditionFailed ||
                                       outcome.error().reason() == Reason::kNotFound);
  if (blob.object && (is_refused || !may_be_named)) {
    const std::string key = blob.object->key();
    std::ignore = graph.objects().remove({&key, 1});
  }
  return outcome;
}

Result<WriteOutcome> clear_blob(Graph& graph, const BlobCell& cell, const WriteOptions& options,
                                const BlobCondition& condition) {
  return graph.write(options, [&](Draft& draft) -> Result<WriteResult> {
    OG_TRY(set_blob_cell(draft, cell, Value(), condition));
    return WriteResult();
  });
}

}  // namespace omnigraph
