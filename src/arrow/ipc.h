#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "arrow/columns.h"
#include "base/error.h"
#include "text/chunk_reader.h"

// Arrow's IPC stream: a message for the schema, one for each batch, and kArrowEnd.
namespace omnigraph {

inline constexpr std::string_view kArrowMediaType = "application/vnd.apache.arrow.stream";
inline constexpr std::string_view kArrowMessageStart = "\xFF\xFF\xFF\xFF";
inline constexpr std::string_view kArrowEnd{"\xFF\xFF\xFF\xFF\0\0\0\0", 8};
// A file is these bytes, a stream, and an index of that.
inline constexpr std::string_view kArrowFileStart{"ARROW1\0\0", 8};

struct ArrowHead {
  ArrowField schema;
  std::string result;  // for a query's rows, the rest of its result as JSON; else empty
};

// A batch's message, before its parts are put together. The batch must outlive it.
class ArrowBatchMessage {
 public:
  ArrowBatchMessage(const ArrowField& schema, const ArrowColumn& batch);
  ArrowBatchMessage(const ArrowBatchMessage&) = delete;
  ArrowBatchMessage& operator=(const ArrowBatchMessage&) = delete;

  // Those that Arrow gives each of the schema's columns, parents before children.
  const std::vector<std::string_view>& buffers() const { return buffers_; }
  size_t size() const { return head_.size() + body_bytes_; }
  // Writes size() bytes, and gives the buffers among them.
  std::vector<std::string_view> copy_to(char* out) const;

 private:
  void add_children(const ArrowField& parent, const ArrowColumn& rows);
  void add_buffer(std::string_view buffer);

  std::string head_;
  std::vector<int64_t> nodes_;   // the length and the null count of each column
  std::vector<int64_t> places_;  // the offset and the size of each buffer
  std::vector<std::string_view> buffers_;
  std::deque<std::string> packed_;  // the buffers that a column holds in another form
  size_t body_bytes_ = 0;
};

void write_arrow_head(std::string& out, const ArrowHead& head);
void write_arrow_batch(std::string& out, const ArrowField& schema, const ArrowColumn& batch);

// The readers take any bytes. What is damaged, compressed, or of a type that ArrowKind lacks is
// kInvalidInput, naming only the cause.

// Empty at the end of the stream. A message past `limit_bytes` is kResourceLimit.
Result<std::string> read_arrow_message(ChunkReader& reader, size_t limit_bytes);
Result<ArrowHead> read_arrow_head(std::string_view message);
// What the batches of a stream unpack to. Nulls take no bytes, so a few could stand for any number.
struct ArrowExtent {
  uint64_t rows = 0;
  uint64_t values = 0;  // of every column, at any depth
  uint64_t body_bytes = 0;

  // Costs nothing for each row. kResourceLimit once the rows or values far outnumber the bytes.
  Status add(std::string_view message);
};

// All its offsets are in range, and its text is UTF-8 where it is not null.
Result<ArrowColumn> read_arrow_batch(const ArrowField& schema, std::string_view message);

}  // namespace omnigraph
