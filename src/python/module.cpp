// omnigraphdb._core, as python/omnigraphdb/_core.pyi describes it.

#include <fcntl.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <chrono>
#include <utility>

#include "api/errors.h"
#include "api/version.h"
#include "base/exceptions.h"
#include "python/arrow_export.h"
#include "python/arrow_import.h"
#include "python/job.h"
#include "python/json_objects.h"
#include "python/packed_rows.h"
#include "python/reply_rows.h"
#include "python/row_objects.h"

namespace omnigraph::python {
namespace {

namespace nb = nanobind;
using Seconds = std::chrono::duration<double>;

[[noreturn]] void raise_error(const Error& error) {
  const PackageFunction error_of("omnigraphdb._errors", "error_of");
  const nb::object exception = error_of(text_object(error_body(error).text()));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

template <typename T>
T must(Result<T> result) {
  if (!result) raise_error(result.error());
  return *std::move(result);
}

struct RowsHandle {
  std::shared_ptr<Rows> rows;
};

struct JobHandle {
  explicit JobHandle(std::shared_ptr<Job> started) : job(std::move(started)) {}
  OfThisProcess<Job> job;
};

struct LinkHandle {
  explicit LinkHandle(std::shared_ptr<Link> opened) : link(std::in_place, std::move(opened)) {}
  LinkHandle(const LinkHandle&) = delete;
  LinkHandle& operator=(const LinkHandle&) = delete;
  // Closing a graph waits for its work.
  ~LinkHandle() {
    unlocked([&] { link.reset(); });
  }
  std::optional<OfThisProcess<Link>> link;
};

nb::object rows_object(std::shared_ptr<Rows> rows) {
  return rows ? nb::cast(RowsHandle{std::move(rows)}) : nb::none();
}

std::variant<std::string, Json> fields_of(nb::handle fields) {
  if (nb::isinstance<nb::str>(fields)) return nb::cast<std::string>(fields);
  if (std::optional<Json> plain = plain_json_of(fields)) return *std::move(plain);
  return nb::cast<std::string>(PackageFunction("omnigraphdb._session", "encode")(fields));
}

// Going to another thread and back would take longer than a look-up does. `attempt` is called with
// the lock, and makes the call through `watched`.
template <typename Attempt>
auto on_this_thread(std::atomic<bool>& cancelled, const Attempt& attempt) {
  const auto watched = [&](const auto& call) {
    // A signal that came before the watch would wait for the call's end. So would one from a thread
    // that gets the lock, if the watch began only after that.
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const InterruptWatch watch(cancelled);
    return unlocked(call);
  };
  while (true) {
    auto outcome = attempt(watched);
    // If the signal's handler does not raise, the call goes on, as a system call would.
    const bool was_cancelled = cancelled.exchange(false);
    if (was_cancelled && PyErr_CheckSignals() != 0) throw nb::python_error();
    if (outcome) return *std::move(outcome);
    if (!was_cancelled || outcome.error().reason() != Reason::kCancelled) {
      raise_error(outcome.error());
    }
  }
}

nb::tuple answer_object(Answer&& answer) {
  return nb::make_tuple(std::move(answer.result), rows_object(std::move(answer.rows)));
}

nb::tuple perform_call(const LinkHandle& self, const std::string& operation, nb::handle fields,
                       const std::optional<std::string>& actor) {
  const std::shared_ptr<Link> link = must(self.link->get());
  const Cancelled cancelled = std::make_shared<std::atomic<bool>>(false);
  return answer_object(on_this_thread(*cancelled, [&](const auto& watched) {
    Call call{operation, fields_of(fields), actor};
    return watched([&] { return link->perform(std::move(call), {}, cancelled); });
  }));
}

// False if it is given and is no word, which a Request knows how to refuse.
bool take_word(nb::handle given, std::string_view& word) {
  if (!given.is_none()) word = plain_text_of(given).value_or("");
  return given.is_none() || !word.empty();
}

nb::object perform_plain_call(const LinkHandle& self, bool writes, nb::handle query,
                              nb::handle parameters, nb::handle name, nb::handle branch,
                              nb::handle actor) {
  std::optional<Json> values = plain_json_of(parameters);
  if (!values || (!values->is_null() && values->as_object() == nullptr)) return nb::none();
  const Cancelled cancelled = std::make_shared<std::atomic<bool>>(false);
  PlainCall call{.parameters = *std::move(values), .interrupt = {.cancelled = cancelled}};
  std::string_view writer;
  if (query.is_none() || !take_word(query, call.query) || !take_word(name, call.name) ||
      !take_word(branch, call.branch) || !take_word(actor, writer)) {
    return nb::none();
  }
  if (!writer.empty()) call.actor = writer;

  const std::shared_ptr<Link> link = must(self.link->get());
  std::optional<Answer> answer = on_this_thread(*cancelled, [&](const auto& watched) {
    return watched([&] { return link->perform_plain(call, writes, *cancelled); });
  });
  return answer ? nb::object(answer_object(*std::move(answer))) : nb::none();
}

JobInput input_of(nb::handle data) {
  if (data.is_none()) return {};
  if (nb::bytes bytes; nb::try_cast(data, bytes)) return std::string(bytes.c_str(), bytes.size());
  if (nb::isinstance<nb::int_>(data)) {
    return must(File::open(fmt::format("/proc/self/fd/{}", nb::cast<int>(data)), O_RDONLY));
  }
  auto* stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(data.ptr(), kArrowStreamCapsule));
  if (stream == nullptr) throw nb::python_error();
  if (stream->release == nullptr) throw nb::value_error("the Arrow stream has been read already");
  return import_stream(*stream);
}

nb::capsule stream_capsule(const RowsHandle& self) {
  auto stream = std::make_unique<Owned<ArrowArrayStream>>();
  export_rows(self.rows, *stream);
  return {stream.release(), kArrowStreamCapsule,
          [](void* held) noexcept { delete static_cast<Owned<ArrowArrayStream>*>(held); }};
}

std::string operations_json() {
  Json table = Json::array();
  for (const Operation& operation : operations()) {
    if (operation.scope != Scope::kGraph) continue;
    Json fields = Json::array();
    for (const Field& field : operation.fields) {
      Json described = field_schema(field).set("name", field.name).set("required", field.required);
      described.set("precondition", field.precondition).set("positional", field.positional);
      described.set("is_duration", field.type == FieldType::kDuration);
      fields.push(std::move(described));
    }
    table.push(Json::object({{"name", operation.name},
                             {"summary", operation.summary},
                             {"details", operation.details},
                             {"writes", operation.writes},
                             {"has_input", operation.input.has_value()},
                             {"fields", std::move(fields)}}));
  }
  return table.text();
}

void define_reply(const nb::module_& module) {
  nb::class_<Reply>(module, "Reply")
      .def("__str__", [](Reply& self) { return text_object(self.json().text()); })
      .def("count", [](const Reply& self, const char* member) { return self.count(member); });
}

void define_rows(const nb::module_& module) {
  nb::class_<RowsHandle>(module, "Rows")
      .def_static("of_reply",
                  [](const std::string& reply) {
                    return RowsHandle{must(
                        unlocked([&] { return catching([&] { return rows_of_reply(reply); }); }))};
                  })
      .def_static("unpack",
                  [](const nb::bytes& bytes, uint64_t row_count) {
                    std::string packed(bytes.c_str(), bytes.size());
                    const auto unpack = [&] { return unpack_rows(std::move(packed), row_count); };
                    return RowsHandle{must(unlocked([&] { return catching(unpack); }))};
                  })
      .def("pack",
           [](const RowsHandle& self) {
             const auto pack = [&] { return pack_rows(*self.rows); };
             const std::string packed = must(unlocked([&] { return catching(pack); }));
             return nb::bytes(packed.data(), packed.size());
           })
      .def_prop_ro("row_count", [](const RowsHandle& self) { return self.rows->row_count(); })
      .def_prop_ro("is_whole", [](const RowsHandle& self) { return self.rows->is_whole(); })
      .def("first_batch",
           [](const RowsHandle& self) {
             return row_objects(self.rows->schema(), self.rows->first_batch());
           })
      .def("first_batch_alone",
           [](const RowsHandle& self) { return RowsHandle{self.rows->first_batch_alone()}; })
      .def("next_batch",
           [](const RowsHandle& self) -> nb::object {
             const BatchPtr batch = must(unlocked([&] { return self.rows->next(); }));
             return batch ? nb::object(row_objects(self.rows->schema(), *batch)) : nb::none();
           })
      .def("arrow_stream", stream_capsule)
      .def("raise_failure", [](const RowsHandle& self) {
        if (const auto failure = unlocked([&] { return self.rows->failure(); }))
          raise_error(*failure);
      });
}

// Calls a method of the job while other threads run.
template <typename Method, typename... Arguments>
auto on_job(const JobHandle& self, Method method, Arguments... arguments) {
  const std::shared_ptr<Job> job = must(self.job.get());
  return unlocked([&] { return (*job.*method)(arguments...); });
}

void define_job(const nb::module_& module) {
  using Self = const JobHandle&;
  nb::class_<JobHandle>(module, "Job")
      .def(
          "__init__",
          [](JobHandle* self, const LinkHandle& link, std::string operation, std::string fields,
             std::optional<std::string> actor, nb::handle data) {
            Call call{std::move(operation), std::move(fields), std::move(actor)};
            new (self) JobHandle(
                must(Job::start(must(link.link->get()), std::move(call), input_of(data))));
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("wait", [](Self self, double time) { return on_job(self, &Job::wait, Seconds(time)); })
      .def("join", [](Self self, double time) { return on_job(self, &Job::join, Seconds(time)); })
      .def("cancel", [](Self self) { on_job(self, &Job::cancel); })
      .def("take_answer",
           [](Self self) {
             Answer answer = must(on_job(self, &Job::take_answer));
             const std::string text =
                 unlocked([&] { return std::exchange(answer.result, {}).json().text(); });
             return nb::make_tuple(text_object(text), rows_object(std::move(answer.rows)));
           })
      .def("take_output",
           [](Self self) {
             const std::string output = on_job(self, &Job::take_output);
             return nb::bytes(output.data(), output.size());
           })
      .def("progress", [](Self self) -> nb::object {
        const std::optional<JobProgress> now = on_job(self, &Job::progress);
        if (!now) return nb::none();
        return nb::make_tuple(now->stage, now->done, now->total, now->in_bytes ? "bytes" : "rows");
      });
}

void define_link(const nb::module_& module) {
  const auto text_of = [](const nb::bytes& path) { return std::string(path.c_str(), path.size()); };
  nb::class_<LinkHandle>(module, "Link")
      .def_static(
          "open",
          [=](const nb::bytes& location, const nb::bytes& queries,
              const std::optional<std::string>& init, const std::optional<std::string>& actor) {
            const auto call = init ? std::optional(Call{"init", *init, actor}) : std::nullopt;
            const std::string place = text_of(location);
            const std::string stored = text_of(queries);
            return new LinkHandle(must(unlocked([&] { return Link::open(place, stored, call); })));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def_static(
          "connect",
          [=](std::string url, std::string graph, const std::optional<std::string>& token,
              const nb::bytes& ca_file) {
            return new LinkHandle(Link::connect(
                {std::move(url), std::move(graph), token.value_or(""), text_of(ca_file)}, !token));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("set_token",
           [](const LinkHandle& self, std::string token) {
             must(self.link->get())->set_token(std::move(token));
           })
      .def("perform", perform_call, nb::arg(), nb::arg(), nb::arg().none())
      .def("perform_plain", perform_plain_call, nb::arg(), nb::arg().none(), nb::arg().none(),
           nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def("close", [](const LinkHandle& self) {
        const std::shared_ptr<Link> link = must(self.link->get());
        must(unlocked([&] { return link->close(); }));
      });
}

}  // namespace
}  // namespace omnigraph::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace omnigraph::python;
  // Daemon threads may still hold objects when the interpreter ends.
  nanobind::set_leak_warnings(false);
  module.attr("version") = text_object(omnigraph::release_version());
  module.def("operations", operations_json);
  define_reply(module);
  define_rows(module);
  define_job(module);
  define_link(module);
}
