#include <filesystem>

#include "api/allowed_change.h"
#include "api/commit_json.h"
#include "api/describe.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "storage/local/directories.h"
#include "storage/local/output_file.h"
#include "text/json_parse.h"
#include "text/text_input.h"
#include "text/yaml.h"
#include "transfer/embed/embed_lines.h"
#include "transfer/embed/fill_vectors.h"

namespace omnigraph {
namespace {

struct EmbedFiles {
  std::string input;
  std::string output;
  EmbedSpec spec;
};

Result<EmbedSpec> embed_spec_in(const Result<Json>& json, const std::string& file) {
  Result<EmbedSpec> spec = json ? EmbedSpec::from_json(*json) : Failure(json.error());
  return spec ? spec : Failure(spec.error().within(file));
}

Result<EmbedFiles> files_of_manifest(const std::string& path) {
  const Json manifest = OG_TRY(parse_yaml(OG_TRY(read_text_file(path, kMaxSourceBytes)), path));
  const std::string* input = manifest["sources"]["raw_seed"].as_string();
  if (input == nullptr) input = manifest["seed"]["data"].as_string();
  if (input == nullptr) return fail(Reason::kInvalidInput, "{}: sources.raw_seed is missing", path);
  const std::string* output = manifest["artifacts"]["embedded_seed"].as_string();
  const std::filesystem::path directory = std::filesystem::path(path).parent_path();
  EmbedSpec spec = OG_TRY(embed_spec_in(manifest["embeddings"], path + ": embeddings"));
  return EmbedFiles{directory / *input,
                    directory / (output != nullptr ? *output : "build/seed.embedded.jsonl"),
                    std::move(spec)};
}

Result<EmbedFiles> files_to_embed(const Request& request) {
  EmbedFiles files;
  if (request.has("seed")) {
    files = OG_TRY(files_of_manifest(request.text("seed")));
  } else if (request.has("output") && request.has("spec")) {
    const std::string& path = request.text("spec");
    files.input = request.text("input");
    files.spec =
        OG_TRY(embed_spec_in(parse_json(OG_TRY(read_text_file(path, kMaxSourceBytes))), path));
  } else {
    return fail(Reason::kUsage, "--input needs --output and --spec");
  }
  files.output = request.optional_text("output").value_or(files.output);
  return files;
}

std::string_view embed_mode(const Request& request) {
  if (request.flag("clean")) return "clean";
  if (request.flag("reembed_all")) return "reembed_all";
  return request.has("select") ? "reembed_selected" : "fill_missing";
}

Json failures_json(const EmbeddingFailures& failures) {
  Json::Array listed;
  for (const auto& [record, error] : failures.listed) {
    listed.push_back(Json::object({{"record", record}, {"error", error}}));
  }
  return listed;
}

Result<Json> embed_file(const Context& context, const Request& request) {
  const EmbedFiles files = OG_TRY(files_to_embed(request));
  EmbedLinesOptions options{.spec = files.spec,
                            .types = request.strings("type"),
                            .replace = embed_mode(request) != "fill_missing",
                            .interrupt = context.interrupt};
  for (const std::string& selector : request.strings("select")) {
    options.selectors.push_back(OG_TRY(LineSelector::parse(selector)));
  }
  std::optional<EmbeddingProvider> provider;
  if (!request.flag("clean")) {
    provider.emplace(OG_TRY(embedding_settings_from_environment()), *context.environment);
  }

  const std::unique_ptr<ByteSource> input = OG_TRY(open_source(files.input));
  OG_TRY(make_directories(parent_directory(files.output)));
  const std::unique_ptr<OutputFile> output = OG_TRY(OutputFile::create(files.output));
  const EmbedLinesOutcome outcome =
      OG_TRY(embed_lines(*input, files.input, *output, provider ? &*provider : nullptr, options));
  OG_TRY(output->finish());
  return Json::object({{"input", files.input},
                       {"output", files.output},
                       {"records", outcome.records},
                       {"selected_records", outcome.selected},
                       {"embedded_records", outcome.embedded},
                       {"cleaned_records", outcome.cleaned},
                       {"failed_records", outcome.failures.count},
                       {"failures", failures_json(outcome.failures)},
                       {"mode", embed_mode(request)},
                       {"dimension", files.spec.dimensions},
                       {"model", provider ? provider->model() : ""}});
}

Result<Json> embed_graph(const Context& context, const Request& request) {
  for (const std::string_view field : {"output", "spec", "select", "clean"}) {
    if (!request.has(field)) continue;
    return fail(Reason::kInvalidInput, "--{} applies to a file, given by --input or --seed", field);
  }
  FillOptions options{.write = {.branch = request.text("branch"),
                                .actor = context.actor,
                                .message = request.optional_text("message")},
                      .types = request.strings("type"),
                      .replace = request.flag("reembed_all"),
                      .interrupt = context.interrupt};
  OG_TRY(context.allow({Action::kChange, options.write.branch}));
  options.write.rights = OG_TRY(write_rights(context, options.write.branch));
  if (context.progress) {
    options.progress = [&](uint64_t rows) { context.progress({"embedding", rows}); };
  }
  EmbeddingProvider& provider = context.database->embeddings();
  const FillOutcome outcome = OG_TRY(fill_vectors(context.graph(), provider, options));
  return with_commit(Json::object({{"branch", options.write.branch},
                                   {"selected_records", outcome.selected},
                                   {"embedded_records", outcome.embedded},
                                   {"changed_records", outcome.changed_meanwhile},
                                   {"failed_records", outcome.failures.count},
                                   {"failures", failures_json(outcome.failures)},
                                   {"mode", embed_mode(request)},
                                   {"model", provider.model()}}),
                     context, {.commit = outcome.last_commit});
}

Result<Json> embed_rows(Context& context, const Request& request) {
  if (!request.has("input") && !request.has("seed")) return embed_graph(context, request);
  if (!context.owns_process) return fail(Reason::kInvalidInput, "a server does not embed files");
  return embed_file(context, request);
}

bool has_failed_records(const Json& result) {
  return result["failed_records"].as_uint().value_or(0) > 0;
}

std::string describe_embedded(const Json& result) {
  const bool cleaned = result["mode"] == Json("clean");
  std::string lines =
      fmt::format("{} {}", cleaned ? "removed" : "stored",
                  counted(result[cleaned ? "cleaned_records" : "embedded_records"], "vector"));
  if (!result["output"].is_null()) lines += "; wrote " + plain(result["output"]);
  if (result["changed_records"].as_uint().value_or(0) > 0) {
    lines +=
        fmt::format("; left {} that changed meanwhile", counted(result["changed_records"], "row"));
  }
  if (has_failed_records(result)) {
    lines += fmt::format("; could not embed {}", counted(result["failed_records"], "row"));
  }
  if (const Json::Array* failures = result["failures"].as_array()) {
    for (const Json& failure : *failures) {
      lines += fmt::format("\n  {}: {}", plain(failure["record"]), plain(failure["error"]));
    }
  }
  return lines + '\n';
}

}  // namespace

void add_embed_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "embed",
      .command = "embed",
      .summary = "Fill missing vectors, in a graph or in a load file",
      .details = "In a graph it fills each empty @embed property from its source property, and "
                 "leaves a row alone if it changes meanwhile. It goes past a row that the provider "
                 "refuses, "
                 "names it, and exits with 1. The provider is chosen by "
                 "OMNIGRAPH_EMBED_PROVIDER, OMNIGRAPH_EMBED_BASE_URL and OMNIGRAPH_EMBED_MODEL.",
      .example = "omnigraph embed --store notes.omni\n"
                 "omnigraph embed --input raw.jsonl --spec spec.json --output seed.jsonl",
      .graph_unless = {"input", "seed"},
      .writes = true,
      .filters = true,
      .fields = {branch_field("The branch to fill."),
                 {.name = "type",
                  .type = FieldType::kStrings,
                  .help = "Only this type.",
                  .value_name = "TYPE"},
                 {.name = "reembed_all",
                  .type = FieldType::kBool,
                  .help = "Replace the vectors that are there too."},
                 {.name = "message",
                  .type = FieldType::kText,
                  .help = "A message to keep with each commit.",
                  .letter = 'm'},
                 {.name = "input",
                  .help = "A load file to read, instead of a graph.",
                  .excludes = {"seed"},
                  .value_name = "FILE"},
                 {.name = "spec",
                  .help = "JSON that names the dimension, and each type's target and fields.",
                  .excludes = {"seed"},
                  .value_name = "FILE"},
                 {.name = "output", .help = "The load file to write.", .value_name = "FILE"},
                 {.name = "seed",
                  .help = "A YAML manifest that names the input, the output and the spec.",
                  .value_name = "FILE"},
                 {.name = "select",
                  .type = FieldType::kStrings,
                  .help = "Only the lines that match, replacing their vectors.",
                  .value_name = "[TYPE:]FIELD=VALUE"},
                 {.name = "clean",
                  .type = FieldType::kBool,
                  .help = "Remove the vectors from the file instead.",
                  .excludes = {"reembed_all"}}},
      .routes = {{"POST", "/embed", "embed", Body::kJson}},
      .result = "{branch: string, selected_records: integer, embedded_records: integer,"
                " changed_records: integer, failed_records: integer,"
                " failures: [{record: string, error: string}], mode: string, model: string, "
                "actor_id: string?,"
                " commit: Commit?}",
      .run = embed_rows,
      .describe = describe_embedded,
      .exit_code = [](const Json& result) { return has_failed_records(result) ? 1 : 0; },
  });
}

}  // namespace omnigraph
