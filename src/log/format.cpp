#include "log/format.h"

#include <charconv>
#include <utility>

#include "base/hash.h"
#include "base/strings.h"
#include "log/disk.h"
#include "log/layout.h"

namespace omnigraph {
namespace {

constexpr std::string_view kStampStart = "omnigraph format ";

Error unsupported_format(std::string_view location, std::string_view what,
                         std::string_view object) {
  return make_error(Reason::kUnsupportedFormat,
                    "'{}' holds {}, and was left untouched. To bring it across, run `omnigraph "
                    "schema show` and `omnigraph export` with the program that wrote it, then "
                    "`omnigraph init` at a new place and `omnigraph load` with this one",
                    location, what)
      .with("object", object);
}

Result<bool> holds_any(ObjectStore& store, const std::string& prefix) {
  bool found = false;
  const Status listed = store.list(prefix, [&](const ObjectInfo& /*object*/) -> Status {
    found = true;
    return fail(Reason::kCancelled, "one is enough");
  });
  if (!found) OG_TRY(listed);
  return found;
}

}  // namespace

std::string FormatStamp::encode() const {
  static_assert(kFormatVersion < 10);
  std::string text = fmt::format("{}1\ngraph {}\nlogs {}\n", kStampStart, graph.text(),
                                 logs == LogKind::kFiles ? "files" : "objects");
  if (copy) text += fmt::format("copy {}\n", copy->text());
  text += fmt::format("checksum {:016x}\n", hash64(text));
  // The checksum leaves the format out, so that raising it changes one byte, which cannot tear.
  text[kStampStart.size()] = static_cast<char>('0' + format);
  return text;
}

Result<FormatStamp> FormatStamp::decode(std::string_view text, std::string_view location) {
  const auto lines = split(text, '\n');
  uint64_t version = 0;
  if (text.starts_with(kStampStart)) {
    std::from_chars(text.data() + kStampStart.size(), text.data() + text.size(), version);
  } else if (!text.empty() && !kStampStart.starts_with(text) && !text.contains("\nchecksum ")) {
    return Failure(unsupported_format(location, "the format stamp of another program", kStampKey));
  }
  // Before the checksum, which a later version may compute in another way.
  if (version > kFormatVersion) return newer_format(kStampKey, version);
  if (version > 0 && lines.size() > 3 && lines[1].starts_with("graph ")) {
    const FormatStamp stamp{
        Ulid::parse(lines[1].substr(6)).value_or(Ulid{}),
        lines[2] == "logs files" ? LogKind::kFiles : LogKind::kObjects,
        lines[3].starts_with("copy ") ? Ulid::parse(lines[3].substr(5)) : std::nullopt, version};
    if (stamp.encode() == text) return stamp;
  }
  return corrupt(kStampKey, "the format stamp does not match its checksum");
}

Status raise_format(ObjectStore& store) {
  const std::string key(kStampKey);
  FormatStamp stamp = OG_TRY(FormatStamp::decode(OG_TRY(store.get(key)), store.location()));
  if (std::exchange(stamp.format, kFormatVersion) == kFormatVersion) return {};
  const std::optional<std::string> directory = store.directory();
  if (!directory) return store.put(key, stamp.encode());
  // In place, since other processes know the graph by this very file.
  const auto file =
      OG_TRY(local_disk(*directory, DiskWriters::kOnlyThisOne)->open(key, FileAccess::kWrite));
  // The store refuses this if the file that was just opened belongs to another graph.
  OG_TRY(store.get(key));
  OG_TRY(file->write(kStampStart.size(), stamp.encode().substr(kStampStart.size(), 1)));
  return file->sync();
}

Failure newer_format(std::string_view object, uint64_t version) {
  return Failure(make_error(Reason::kUnsupportedFormat,
                            "'{}' is in format {}, newer than this program's format {}, and was "
                            "left untouched; upgrade this program",
                            object, version, kFormatVersion)
                     .with("object", object));
}

Error explain_missing_stamp(ObjectStore& store) {
  for (const char* marker : {"__manifest/", "_manifest.lance/", "_schema.pg"}) {
    const auto found = holds_any(store, marker);
    if (!found) return found.error();
    if (!*found) continue;
    // `witan migrate storage` acts on Omnigraph's words "stamped at internal schema", "reads only".
    return unsupported_format(store.location(),
                              "a graph of Omnigraph 0.x (stamped at internal schema versions of "
                              "its own, while this program reads only its own formats)",
                              marker);
  }
  if (holds_any(store, log_prefix(kMainBranch)) == true) {
    return corrupt(kStampKey, "the format stamp is missing").error();
  }
  return make_error(Reason::kNotFound, "no graph at '{}'; `omnigraph init` makes one",
                    store.location());
}

}  // namespace omnigraph
