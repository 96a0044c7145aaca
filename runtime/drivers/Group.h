// Several devices of one driver, which the executor sees as one. Each runs every command, on memory
// of its own. Uploads go to all of them, and downloads come from the first.

#pragma once

#include "runtime/drivers/Links.h"

namespace corbel::runtime {

/// Alive as long as the library. A device may be named more than once.
const Device &groupOf(const std::vector<const Device *> &members);

/// Every queue of a group is one.
class GroupQueue : public Queue {
public:
  virtual std::span<Queue *const> members() const = 0;

  /// Its one source and one destination are the group's addresses.
  virtual std::optional<Fault> collect(Collective collective) = 0;
};

} // namespace corbel::runtime
