// omnigraphdb._core, as python/omnigraphdb/_core.pyi describes it.

#include <fcntl.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <chrono>
#include <span>
#include <utility>

#include "api/errors.h"
#include "api/json_text.h"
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

struct PassHandle {
  std::shared_ptr<RowsPass> pass;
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

Answer perform_call(const LinkHandle& self, const std::string& operation, nb::handle fields,
                    const std::optional<std::string>& actor) {
  const std::shared_ptr<Link> link = must(self.link->get());
  const Cancelled cancelled = std::make_shared<std::atomic<bool>>(false);
  return on_this_thread(*cancelled, [&](const auto& watched) {
    Call call{operation, fields_of(fields), actor};
    return watched([&] { return link->perform(std::move(call), {}, cancelled); });
  });
}

// False if it is given and is no word, which a Request knows how to refuse.
bool take_word(nb::handle given, std::string_view& word) {
  if (!given.is_none()) word = plain_text_of(given).value_or("");
  return given.is_none() || !word.empty();
}

// Gives None if an argument, or the GQ, takes perform_call().
template <bool kWrites>
std::optional<Answer> perform_plain_call(const LinkHandle& self, nb::handle query,
                                         nb::handle parameters, nb::handle name, nb::handle branch,
                                         nb::handle actor) {
  std::optional<Json> values = plain_json_of(parameters);
  if (!values || (!values->is_null() && values->as_object() == nullptr)) return std::nullopt;
  PlainCall call{.parameters = *std::move(values)};
  std::string_view writer;
  if (query.is_none() || !take_word(query, call.query) || !take_word(name, call.name) ||
      !take_word(branch, call.branch) || !take_word(actor, writer)) {
    return std::nullopt;
  }
  if (!writer.empty()) call.actor = writer;

  const std::shared_ptr<Link> link = must(self.link->get());
  // A read is back within a millisecond, so it is spared the system call that watches for Ctrl-C.
  if (!kWrites) return must(unlocked([&] { return link->read_plainly(call); }));
  const Cancelled cancelled = std::make_shared<std::atomic<bool>>(false);
  call.interrupt.cancelled = cancelled;
  return on_this_thread(*cancelled, [&](const auto& watched) {
    return watched([&] { return link->write_plainly(call, *cancelled); });
  });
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

nb::capsule stream_capsule(const PassHandle& self) {
  auto stream = std::make_unique<Owned<ArrowArrayStream>>();
  export_rows(self.pass, *stream);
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

// Lets other threads run meanwhile, and raises a failure.
template <typename Step>
auto must_unlocked(const Step& step) {
  return must(unlocked([&] { return catching(step); }));
}

std::shared_ptr<Rows> rows_of(const Answer& answer) {
  if (!answer.rows) throw nb::value_error("this answer has its rows only as JSON");
  return answer.rows;
}

Answer unpickled_answer(const std::string& text, const std::optional<nb::bytes>& packed) {
  Answer answer{read_json_text(text, 1)};
  if (!packed) return answer;
  std::string bytes(packed->c_str(), packed->size());
  const uint64_t row_count = answer.result.count("row_count");
  answer.rows = must_unlocked([&] { return unpack_rows(std::move(bytes), row_count); });
  return answer;
}

void define_answer(const nb::module_& module) {
  nb::class_<Answer>(module, "Answer", nb::is_weak_referenceable())
      .def_static("unpickle", unpickled_answer, nb::arg(), nb::arg().none())
      .def("__str__", [](Answer& self) { return text_object(self.result.json().text()); })
      .def("count",
           [](const Answer& self, const char* member) { return self.result.count(member); })
      .def("last_step",
           [](Answer& self) {
             const std::span<const Json> steps = items_of(self.result.json()["steps"]);
             if (steps.empty()) throw nb::value_error("this answer has no steps");
             return Answer{open_raw(steps.back(), 1)};
           })
      .def("give_rows_types",
           [](Answer& self) {
             const Json& reply = self.result.json();
             self.rows = must_unlocked([&] { return rows_of_reply(reply.text()); });
           })
      .def_prop_ro("has_types", [](const Answer& self) { return self.rows != nullptr; })
      .def_prop_ro("is_large",
                   [](const Answer& self) { return self.rows && !self.rows->is_whole(); })
      .def_prop_ro("row_count", [](const Answer& self) { return rows_of(self)->row_count(); })
      .def("first_rows",
           [](const Answer& self) {
             const std::shared_ptr<Rows> rows = rows_of(self);
             return row_objects(rows->schema(), rows->first_batch());
           })
      .def("few_rows",
           [](const Answer& self) -> nb::object {
             const std::shared_ptr<Rows> rows = self.rows;
             if (!rows || !rows->is_whole()) return nb::none();
             return row_objects(rows->schema(), rows->first_batch());
           })
      .def("read_ahead",
           [](const Answer& self) {
             const std::shared_ptr<Rows> rows = rows_of(self);
             return must_unlocked([&] { return rows->read_ahead(); });
           })
      .def("new_pass", [](const Answer& self) {
        return PassHandle{std::make_shared<RowsPass>(rows_of(self))};
      });
}

void define_pass(const nb::module_& module) {
  nb::class_<PassHandle>(module, "Pass")
      .def("next_rows",
           [](const PassHandle& self) -> nb::object {
             const std::optional<Batch> batch = must_unlocked([&] { return self.pass->next(); });
             if (!batch) return nb::none();
             return row_objects(self.pass->schema(), *batch->columns);
           })
      .def("pack",
           [](const PassHandle& self) {
             const std::string packed = must_unlocked([&] { return pack_rows(*self.pass); });
             return nb::bytes(packed.data(), packed.size());
           })
      .def("arrow_stream", stream_capsule)
      .def("raise_failure", [](const PassHandle& self) {
        if (const std::optional<Error>& failure = self.pass->failure()) raise_error(*failure);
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
      .def("take_answer", [](Self self) { return must(on_job(self, &Job::take_answer)); })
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
  const auto any = nb::arg().none();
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
      .def("read_plainly", perform_plain_call<false>, any, any, any, any, any)
      .def("write_plainly", perform_plain_call<true>, any, any, any, any, any)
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
  define_pass(module);
  define_answer(module);
  define_job(module);
  define_link(module);
}
