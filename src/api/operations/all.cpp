#include "api/operations/all.h"

#include <array>
#include <iterator>
#include <mutex>
#include <utility>

namespace omnigraph {
namespace {

void declare_path_fields(Operation& operation) {
  std::vector<std::string_view> names;
  if (operation.input) names.push_back(operation.input->path_field);
  for (const Field& field : operation.fields) {
    if (!field.path_field.empty()) names.push_back(field.path_field);
  }
  for (const std::string_view name : names) {
    operation.fields.push_back({.name = name,
                                .help = "The file that diagnostics name.",
                                .incidental = true,
                                .flag = kNoFlag});
  }
}

}  // namespace

size_t operation_area_count() { return std::size(kOperationAreas); }

const std::vector<Operation>& operation_area(size_t index) {
  struct Area {
    std::once_flag is_made;
    std::vector<Operation> operations;
  };
  static std::array<Area, std::size(kOperationAreas)> areas;
  Area& area = areas.at(index);
  std::call_once(area.is_made, [&] {
    std::vector<Operation> made;
    kOperationAreas[index](made);
    for (Operation& operation : made) declare_path_fields(operation);
    area.operations = std::move(made);
  });
  return area.operations;
}

}  // namespace omnigraph
