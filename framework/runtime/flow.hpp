// The flow graph: source -> limiter -> load -> one node for each stage -> sequencer -> sink -> decrement.
#pragma once

#include <functional>

#include "runtime/executor.hpp"
#include "runtime/inputs.hpp"

namespace midad {

/// A loaded page with the values of its items.
struct PageResult {
  Entry entry;
  Value loaded_value = {};     ///< The reader's result: a record, or an error.
  Document document = {};      ///< The view of `loaded_value`; empty if that is an error.
  std::span<Item> items = {};  ///< One for each of the document's lines.

  /// Whether the page is one item, and not the lines of a layout.
  bool is_whole_image() const { return items.size() == 1 && !document.lines[0].has(&InputLine::id); }
  /// The error that failed the whole page, or nothing.
  Value find_error() const;
  /// "scan.tif, page 2", for messages.
  std::string format_name() const;
  /// "scan.png, line l7", or the page's name if the item has no id.
  std::string format_item_name(size_t index) const;
};

/// Pages that pass through the stages together: one large page, or several small images for the batch stages.
struct PageBatch {
  static constexpr size_t max_page_count = 32, max_byte_count = 128 << 10;

  std::vector<PageResult> pages;
  std::vector<Item> items;
  size_t byte_count = 0;

  bool is_full() const;
  void add_entry(Entry entry);
  /// Loads the pages in parallel, and creates their items.
  void load_pages(const Executor& executor);
  void free_slots(const std::vector<Slot>& slots);
};

struct FlowPlan {
  std::vector<Slot> computed_slots;  ///< In ascending order.
  std::vector<bool> is_retained;  ///< For each slot, whether the sink reads it. Others are freed after their last use.
  size_t traced_page_count = 0;   ///< The first pages retain all slots.

  /// Computes every slot, and retains the scan and the result.
  static FlowPlan make_complete(const Pipeline& pipeline);
  /// Computes and retains `slots` and their dependencies.
  static FlowPlan make_partial(const Pipeline& pipeline, const std::vector<Slot>& slots);
  /// For each computed slot, the slots that can be freed after it.
  std::vector<std::vector<Slot>> find_last_uses(const Pipeline& pipeline) const;
};

/// Processes all inputs in bounded memory, within the current RunContext. Calls `sink` for each page in input order,
/// one call at a time. An exception from `sink` stops the run and is rethrown.
void run_flow_graph(const Executor& executor, const FlowPlan& plan, Inputs& inputs,
                    const std::function<void(const PageResult&)>& sink);

}  // namespace midad
