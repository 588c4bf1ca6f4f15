#include "transfer/embed/fill_vectors.h"

#include <algorithm>

#include "base/hash_map.h"
#include "base/strings.h"
#include "write/draft_writer.h"

namespace omnigraph {
namespace {

constexpr size_t kRowsPerFillCommit = 256;

struct EmbeddedProperty {
  const EntityType* type;
  const Property* vector;
  const Property* source;
};

struct PendingVectors {
  std::vector<std::string> ids;
  std::vector<std::string> texts;
  std::vector<Value> old_vectors;
};

Result<std::vector<EmbeddedProperty>> embedded_properties(const Schema& schema,
                                                          const VisibleSchema& writable,
                                                          const std::vector<std::string>& types) {
  std::vector<EmbeddedProperty> found;
  std::vector<std::string> names;
  for (const EntityTypePtr& type : schema.types) {
    for (size_t place = 0; place < type->properties.size(); ++place) {
      const std::optional<size_t> source = type->embedded_text_of(place);
      if (!source || !writable.shows(*type, type->properties[place])) continue;
      names.push_back(type->name);
      if (!types.empty() && std::ranges::count(types, type->name) == 0) continue;
      found.push_back({type.get(), &type->properties[place], &type->properties[*source]});
    }
  }
  for (const std::string& name : types) {
    if (std::ranges::count(names, name) > 0) continue;
    return fail(Reason::kInvalidInput, "no type {} has an @embed property{}", in_quotes(name),
                did_you_mean(name, names));
  }
  if (found.empty()) return fail(Reason::kInvalidInput, "the schema has no @embed property");
  return found;
}

// There may be fewer vectors than rows. The result is the number written.
Result<uint64_t> write_vectors(Draft& draft, const EmbeddedProperty& target,
                               const PendingVectors& pending, const Embeddings& vectors) {
  const EntityType* type = draft.base.snapshot.schema().find(target.type->id);
  const auto vector = type != nullptr ? type->index_of(target.vector->id) : std::nullopt;
  const auto source = type != nullptr ? type->index_of(target.source->id) : std::nullopt;
  if (!vector || !source) return 0;
  // A migration may have asked for vectors of another model or text meanwhile.
  const Property& now = type->properties[*vector];
  const Annotation* embed = now.annotation("embed");
  if (embed == nullptr || now.conversions != target.vector->conversions ||
      type->embedded_text_of(*vector) != source ||
      embed->options != target.vector->annotation("embed")->options) {
    return 0;
  }

  const Table& table = draft.base.snapshot.table(type->id);
  const std::vector<std::string_view> ids(pending.ids.begin(), pending.ids.end());
  const std::vector<Ordinal> ordinals = OG_TRY(table.find_many(ids));
  DraftWriter writer(draft);
  uint64_t written = 0;
  for (size_t i = 0; i < vectors.size(); ++i) {
    if (ordinals[i] == kNoOrdinal || !vectors[i]) continue;
    Row row = OG_TRY(table.row(ordinals[i]));
    if (row.values[*source] != Value(pending.texts[i]) ||
        row.values[*vector] != pending.old_vectors[i]) {
      continue;
    }
    row.values[*vector] = Value(*vectors[i]);
    OG_TRY(writer.rewrite(*type, ordinals[i], std::move(row), {&*vector, 1}));
    ++written;
  }
  OG_TRY(writer.validate());
  return written;
}

class VectorFiller {
 public:
  VectorFiller(Graph& graph, EmbeddingProvider& provider, const FillOptions& options)
      : graph_(graph),
        embedder_(provider, options.interrupt, [this] { return check_not_rewritten(); }),
        options_(options) {}

  // Moves `state` on to the head if a purge or a cleanup takes its rows away meanwhile.
  Status fill(BranchStatePtr& state, const EmbeddedProperty& target) {
    answered_ids_.clear();
    while (true) {
      rewrite_ = state->rewrite;
      is_rewritten_ = false;
      Status filled = fill_from(*state, target);
      if (filled) return {};
      const bool was_stopped = is_rewritten_ && filled.error().reason() == Reason::kHistoryDropped;
      if (!was_stopped && !graph_.was_dropped_under(*state, filled.error())) return filled;
      pending_ = {};
      state = OG_TRY(graph_.head(options_.write.branch));
    }
  }

  FillOutcome outcome;

 private:
  // No purged text may go to the provider, not even in a request that is split or repeated.
  Status check_not_rewritten() {
    is_rewritten_ = OG_TRY(graph_.head(options_.write.branch))->rewrite != rewrite_;
    if (!is_rewritten_) return {};
    return fail(Reason::kHistoryDropped, "history has been rewritten since the texts were read");
  }

  Status fill_from(const BranchState& state, const EmbeddedProperty& target) {
    const EntityType* type = state.snapshot.schema().find(target.type->id);
    if (type == nullptr || !type->index_of(target.source->column) ||
        !type->index_of(target.vector->column)) {
      return {};
    }
    const Table& table = state.snapshot.table(type->id);
    for (size_t index = 0; index < table.row_group_count(); ++index) {
      const RowGroup row_group = OG_TRY(table.row_group(index));
      const ColumnPtr ids = OG_TRY(table.read(row_group, kIdColumn));
      const ColumnPtr texts = OG_TRY(table.read(row_group, target.source->column));
      const ColumnPtr vectors = OG_TRY(table.read(row_group, target.vector->column));
      for (size_t row = 0; row < row_group.ordinals.size(); ++row) {
        if (trim(texts->bytes[row]).empty() || !(options_.replace || vectors->is_null(row)) ||
            answered_ids_.contains(ids->bytes[row])) {
          continue;
        }
        pending_.ids.emplace_back(ids->bytes[row]);
        pending_.texts.emplace_back(texts->bytes[row]);
        pending_.old_vectors.push_back(vectors->value(row, target.vector->type));
        if (pending_.ids.size() == kRowsPerFillCommit) OG_TRY(flush(target));
      }
    }
    return pending_.ids.empty() ? Status() : flush(target);
  }

  Status flush(const EmbeddedProperty& target) {
    const PendingVectors pending = std::exchange(pending_, {});
    Embeddings vectors;
    // What has been paid for is stored even if the provider then fails.
    Status embedded = embedder_.embed(pending.texts, target.vector->type.dimensions, vectors);
    if (vectors.empty()) return embedded;
    uint64_t count = 0;
    const Prepare prepare = [&](Draft& draft) -> Result<WriteResult> {
      count = OG_TRY(write_vectors(draft, target, pending, vectors));
      return WriteResult();
    };
    const WriteOutcome written = OG_TRY(graph_.write(options_.write, prepare));
    for (size_t i = 0; i < vectors.size(); ++i) {
      answered_ids_.insert(pending.ids[i]);
      if (vectors[i]) continue;
      outcome.failures.add(fmt::format("{}.{} of {}", target.type->name, target.vector->name,
                                       Json(pending.ids[i]).text()),
                           vectors[i].error());
    }
    outcome.selected += vectors.size();
    outcome.embedded += count;
    outcome.changed_meanwhile = outcome.selected - outcome.embedded - outcome.failures.count;
    if (written.commit) outcome.last_commit = written.commit;
    if (options_.progress) options_.progress(outcome.selected);
    OG_TRY(graph_.finish_maintenance());
    return embedded;
  }

  Graph& graph_;
  DocumentEmbedder embedder_;
  const FillOptions& options_;
  PendingVectors pending_;
  StringSet answered_ids_;  // for the property that is being filled
  uint64_t rewrite_ = 0;    // that the texts are read under
  bool is_rewritten_ = false;
};

}  // namespace

Result<FillOutcome> fill_vectors(Graph& graph, EmbeddingProvider& provider,
                                 const FillOptions& options) {
  BranchStatePtr state = OG_TRY(graph.head(options.write.branch));
  const SchemaPtr schema = state->snapshot.shared_schema();
  const auto targets =
      OG_TRY(embedded_properties(*schema, options.write.rights.writable.of(schema), options.types));
  for (const EmbeddedProperty& target : targets) OG_TRY(provider.check_model(*target.vector));

  VectorFiller filler(graph, provider, options);
  for (const EmbeddedProperty& target : targets) {
    const Status status = filler.fill(state, target);
    if (status) continue;
    if (filler.outcome.embedded == 0) return Failure(status.error());
    return Failure(
        status.error()
            .within(fmt::format("stopped after storing {} vectors", filler.outcome.embedded))
            .with("disposition", Json::object({{"effects", "partial"}, {"action", "retry"}})));
  }
  return filler.outcome;
}

}  // namespace omnigraph
