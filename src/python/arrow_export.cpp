#include "python/arrow_export.h"

#include <array>
#include <bit>
#include <cerrno>
#include <deque>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/exceptions.h"

namespace omnigraph::python {
namespace {

constexpr int64_t kNullableFlag = 2;

// What a structure points into. A consumer may move a child out and keep it longer.
template <typename Structure>
struct Exported {
  std::deque<Owned<Structure>> children;
  std::vector<Structure*> pointers;
  std::vector<const void*> buffers;
  std::array<std::string, 3> texts;
  std::shared_ptr<const void> owner;

  Structure& add_child() { return *pointers.emplace_back(&children.emplace_back()); }

  static void hand_over(std::unique_ptr<Exported> self, Structure& out) {
    out.n_children = static_cast<int64_t>(self->pointers.size());
    out.children = self->pointers.data();
    out.private_data = self.release();
    out.release = [](Structure* released) {
      delete static_cast<Exported*>(released->private_data);
      released->release = nullptr;
    };
  }
};

std::string format_of(const ArrowField& field) {
  const int size = std::countr_zero(field.width) & 3;
  switch (field.kind) {
    case ArrowKind::kBool: return "b";
    case ArrowKind::kInt: return {"csil"[size]};
    case ArrowKind::kUInt: return {"CSIL"[size]};
    case ArrowKind::kFloat: return {"?efg"[size]};
    case ArrowKind::kDecimal: return fmt::format("d:38,{}", field.scale);
    case ArrowKind::kDate: return field.width == 4 ? "tdD" : "tdm";
    case ArrowKind::kTimestamp:
      return fmt::format("ts{}:{}", "smun"[field.scale / 3], field.is_utc ? "UTC" : "");
    case ArrowKind::kText: return "u";
    case ArrowKind::kBinary: return "z";
    case ArrowKind::kList: return "+l";
    case ArrowKind::kFixedList: return fmt::format("+w:{}", field.width);
    case ArrowKind::kStruct: return "+s";
    case ArrowKind::kNull: break;
  }
  return "n";
}

void export_field(const ArrowField& field, ArrowSchema& out) {
  auto held = std::make_unique<Exported<ArrowSchema>>();
  for (const ArrowField& child : field.children) export_field(child, held->add_child());
  auto& [format, name, metadata] = held->texts;
  format = format_of(field);
  name = field.name;
  ByteWriter pairs(metadata);
  pairs.fixed(int32_t{1});
  for (const std::string_view text : {kArrowExtensionKey, kArrowJsonExtension}) {
    pairs.fixed(static_cast<int32_t>(text.size()));
    pairs.raw(text);
  }
  out = {format.c_str(), name.c_str(), field.is_json ? metadata.data() : nullptr, kNullableFlag};
  Exported<ArrowSchema>::hand_over(std::move(held), out);
}

// Takes the column's buffers from the front of `buffers`, and then those of its children.
void export_column(const ArrowField& field, const ArrowColumn& column,
                   std::span<const std::string_view>& buffers,
                   const std::shared_ptr<const void>& owner, ArrowArray& out) {
  auto held = std::make_unique<Exported<ArrowArray>>();
  held->owner = owner;
  const auto take_buffer = [&] {
    held->buffers.push_back(buffers.front().data());
    buffers = buffers.subspan(1);
  };
  const size_t null_count = column.null_count();
  if (field.kind != ArrowKind::kNull) {
    take_buffer();
    if (null_count == 0) held->buffers.front() = nullptr;
  }
  if (field.has_offsets()) take_buffer();
  if (field.has_fixed_width() || field.has_bytes()) take_buffer();
  for (size_t index = 0; index < field.children.size(); ++index) {
    export_column(field.children[index], column.children[index], buffers, owner, held->add_child());
  }
  out = {.length = static_cast<int64_t>(column.length),
         .null_count = static_cast<int64_t>(null_count),
         .n_buffers = static_cast<int64_t>(held->buffers.size()),
         .buffers = held->buffers.data()};
  Exported<ArrowArray>::hand_over(std::move(held), out);
}

void export_batch(const ArrowField& schema, Batch batch, ArrowArray& out) {
  // A message has no validity for the batch as a whole.
  batch.buffers.emplace(batch.buffers.begin());
  std::span<const std::string_view> buffers = batch.buffers;
  export_column(schema, *batch.columns, buffers, batch.owner, out);
  OG_ASSERT(buffers.empty());
}

struct ExportedStream {
  std::shared_ptr<RowsPass> pass;
  std::optional<Error> failure;

  static ExportedStream& of(ArrowArrayStream* stream) {
    return *static_cast<ExportedStream*>(stream->private_data);
  }

  // No exception may pass into the consumer.
  template <typename Step>
  int code_of(const Step& step) {
    Status done = catching(step);
    if (!done) failure = std::move(done).error();
    return failure ? EIO : 0;
  }
};

}  // namespace

void export_rows(std::shared_ptr<RowsPass> pass, ArrowArrayStream& out) {
  out.private_data = new ExportedStream{std::move(pass)};
  out.get_schema = [](ArrowArrayStream* stream, ArrowSchema* schema) {
    ExportedStream& self = ExportedStream::of(stream);
    return self.code_of([&] {
      export_field(self.pass->schema(), *schema);
      return Status();
    });
  };
  out.get_next = [](ArrowArrayStream* stream, ArrowArray* array) {
    ExportedStream& self = ExportedStream::of(stream);
    return self.code_of([&]() -> Status {
      *array = {};
      std::optional<Batch> batch = OG_TRY(self.pass->next());
      if (batch) export_batch(self.pass->schema(), *std::move(batch), *array);
      return {};
    });
  };
  out.get_last_error = [](ArrowArrayStream* stream) {
    const std::optional<Error>& failure = ExportedStream::of(stream).failure;
    return failure ? failure->message().c_str() : nullptr;
  };
  out.release = [](ArrowArrayStream* stream) {
    delete &ExportedStream::of(stream);
    stream->release = nullptr;
  };
}

}  // namespace omnigraph::python
