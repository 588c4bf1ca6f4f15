#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/io.h"

// A stream is answered while it is being sent, which most proxies do not allow: they hold a request
// back until it has ended, or stop passing it on once its reply has begun. Behind one, the client
// sends a series of short requests instead.
namespace omnigraph {

// A client lists this in its Connection header, which no proxy passes on. A server that finds it
// there answers with a header of this name.
inline constexpr std::string_view kDirectHeader = "Omnigraph-Direct";

std::unique_ptr<ByteSource> line_batch(std::string lines);

using SendLineBatch = std::function<Status(const std::string& lines, ByteSink& acknowledgements)>;

// Sends the lines of `input` as they arrive, one batch at a time: those that arrive during a
// request share the next. `output` gets the acknowledgements, numbered as those of one stream.
Status send_in_line_batches(ByteSource& input, ByteSink& output, const SendLineBatch& send);

}  // namespace omnigraph
