#include "model/table.h"

namespace tracelet {

List Table::objects() const {
  List objects;
  for (const List& row : rows) {
    Object object;
    for (size_t at = 0; at < columns.size(); ++at) {
      if (!columns[at].key.empty()) object.emplace_back(columns[at].key, row[at]);
    }
    objects.emplace_back(std::move(object));
  }
  return objects;
}

}  // namespace tracelet
