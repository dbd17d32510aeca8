// Applies a pipeline's stages to items: maps over lists, batches, and propagates errors as values.
#pragma once

#include <midad/document.hpp>

#include "runtime/profile.hpp"

namespace midad {

/// One word, line or page, with the value of each slot.
struct Item {
  std::vector<Value> slots;
  uint64_t seed = 0;                      ///< Augmenters run only if this is not 0.
  bool is_page_continuation = false;      ///< It is on the same page as the previous item.
  const InputLine* input_line = nullptr;  ///< Its origin in the reader's document, if that is loaded.
};

struct Executor {
  const Pipeline& pipeline;
  Profile* profile = nullptr;

  /// Computes one slot of every item from its earlier slots. An item's failure becomes an error value in that slot.
  void compute_slot(Slot slot, std::span<Item> items) const;
  /// The value of `item` for one port of `node`, converted to the port's type.
  Value get_input(const Node& node, size_t port, const Item& item) const;
};

}  // namespace midad
