#include "python/json_objects.h"

#include <cmath>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace omnigraph::python {
namespace {

// A deeper value is left to the encoder, which also refuses one that holds itself.
constexpr int kMostPlainDepth = 8;

// With the digits of repr(), which a Json property keeps.
std::optional<Json> plain_float_of(double value) {
  if (!std::isfinite(value)) return std::nullopt;
  const std::unique_ptr<char, void (*)(void*)> digits(
      PyOS_double_to_string(value, 'r', 0, Py_DTSF_ADD_DOT_0, nullptr), PyMem_Free);
  if (!digits) throw nanobind::python_error();
  return Json::spelt_number(value, digits.get());
}

std::optional<Json> plain_json_within(PyObject* value, int depth) {
  if (PyUnicode_CheckExact(value)) {
    const std::optional<std::string_view> text = plain_text_of(value);
    if (!text) return std::nullopt;
    return std::optional<Json>(std::in_place, *text);
  }
  if (PyLong_CheckExact(value)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow != 0) return std::nullopt;
    return std::optional<Json>(std::in_place, number);
  }
  if (value == Py_None) return Json();
  if (PyBool_Check(value)) return Json(value == Py_True);
  if (PyFloat_CheckExact(value)) return plain_float_of(PyFloat_AS_DOUBLE(value));
  if (depth == 0) return std::nullopt;

  if (PyDict_CheckExact(value)) {
    Json::Object members;
    members.reserve(PyDict_GET_SIZE(value));
    PyObject* key = nullptr;
    PyObject* member = nullptr;
    for (Py_ssize_t next = 0; PyDict_Next(value, &next, &key, &member) != 0;) {
      const std::optional<std::string_view> name = plain_text_of(key);
      std::optional<Json> json = plain_json_within(member, depth - 1);
      if (!name || !json) return std::nullopt;
      members.emplace_back(*name, *std::move(json));
    }
    return std::optional<Json>(std::in_place, std::move(members));
  }
  if (!PyList_CheckExact(value) && !PyTuple_CheckExact(value)) return std::nullopt;
  Json::Array items;
  items.reserve(PySequence_Fast_GET_SIZE(value));
  for (PyObject* item : std::span(PySequence_Fast_ITEMS(value), PySequence_Fast_GET_SIZE(value))) {
    std::optional<Json> json = plain_json_within(item, depth - 1);
    if (!json) return std::nullopt;
    items.push_back(*std::move(json));
  }
  return std::optional<Json>(std::in_place, std::move(items));
}

}  // namespace

std::optional<std::string_view> plain_text_of(nanobind::handle value) {
  if (!PyUnicode_CheckExact(value.ptr())) return std::nullopt;
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text != nullptr) return std::string_view(text, size);
  PyErr_Clear();
  return std::nullopt;
}

std::optional<Json> plain_json_of(nanobind::handle value) {
  return plain_json_within(value.ptr(), kMostPlainDepth);
}

}  // namespace omnigraph::python
