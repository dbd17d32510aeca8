#include "runtime/executor.hpp"

#include <midad/random.hpp>
#include <midad/services.hpp>

#include "host/errors.hpp"
#include "host/stopwatch.hpp"
#include "runtime/conversions.hpp"

namespace midad {
namespace {

/// The first error in a value or in the lists inside it.
const Value* find_error(const Value& value) {
  if (value.is_error()) return &value;
  if (value.kind() != MIDAD_LIST) return nullptr;
  for (const Value& item : value.items()) {
    if (const Value* error = find_error(item)) return error;
  }
  return nullptr;
}

Value remove_null_items(const Value& list) {
  std::vector<Value> items;
  std::ranges::copy_if(list.items(), std::back_inserter(items),
                       [](const Value& item) { return static_cast<bool>(item); });
  return items.size() == list.size() ? list : Value(items);
}

/// The calls of one node for a span of items. Lists are flattened first, so that the calls can run in parallel or as a
/// batch, and are then rebuilt in the same order.
class CallPlan {
 public:
  CallPlan(const Executor& executor, Slot slot)
      : executor_(executor), slot_(slot), node_(executor.pipeline.nodes[slot - 1]), port_count_(node_.inputs.size()) {}

  void execute(std::span<Item> items) {
    std::vector<Value> inputs(port_count_);
    std::vector<size_t> page_starts;
    for (const Item& item : items) {
      if (page_starts.empty() || !item.is_page_continuation) page_starts.push_back(calls_.size());
      for (size_t port = 0; port < port_count_; ++port) inputs[port] = executor_.get_input(node_, port, item);
      flatten_inputs(inputs, 0, Random(item.seed).fork(slot_));
    }
    page_starts.push_back(calls_.size());
    if (node_.type->has(MIDAD_BATCH) && node_.type->has(MIDAD_PAGE_BATCH)) {
      parallel_for(page_starts.size() - 1,
                   [&](size_t i) { call_batch(page_starts[i], page_starts[i + 1] - page_starts[i]); });
    } else if (node_.type->has(MIDAD_BATCH)) {
      call_batch(0, calls_.size());
    } else {
      parallel_for(calls_.size(), [&](size_t i) {
        steps_[calls_[i].step_index].result = call_stage(get_arguments(i), calls_[i].seed, 1);
      });
    }
    size_t next_step = 0;
    for (Item& item : items) item.slots[slot_] = rebuild_result(next_step);
  }

 private:
  /// A result, or the start of a list of the `child_count` results that follow.
  struct Step {
    Value result;
    std::optional<size_t> child_count = {};
  };
  struct Call {
    size_t step_index;
    uint64_t seed;
  };

  std::span<const Value> get_arguments(size_t call) const {
    return std::span(arguments_).subspan(call * port_count_, port_count_);
  }

  void flatten_inputs(const std::vector<Value>& inputs, int level, Random random) {
    const bool is_leaf = level == node_.get_map_depth();
    for (const Value& input : inputs) {
      if (const Value* error = is_leaf ? find_error(input) : input.is_error() ? &input : nullptr)
        return steps_.push_back({*error});
    }
    if (std::ranges::count(inputs, MIDAD_NOTHING, &Value::kind) > 0) return steps_.push_back({});
    if (!is_leaf) return flatten_lists(inputs, level, random);
    calls_.push_back({steps_.size(), random.bits()});
    steps_.emplace_back();
    for (const Value& input : inputs)
      arguments_.push_back(input.kind() == MIDAD_LIST ? remove_null_items(input) : input);
  }

  void flatten_lists(const std::vector<Value>& inputs, int level, const Random& random) {
    std::optional<size_t> length;
    for (size_t port = 0; port < port_count_; ++port) {
      if (node_.map_depths[port] <= level) continue;
      if (inputs[port].kind() != MIDAD_LIST || length.value_or(inputs[port].size()) != inputs[port].size()) {
        return steps_.push_back({Value::error(node_.id + ": its inputs are not lists of equal length")});
      }
      length = inputs[port].size();
    }
    steps_.push_back({{}, length});
    std::vector<Value> element_inputs = inputs;
    for (size_t i = 0; i < length.value_or(0); ++i) {
      for (size_t port = 0; port < port_count_; ++port) {
        if (node_.map_depths[port] > level) element_inputs[port] = inputs[port].items()[i];
      }
      flatten_inputs(element_inputs, level + 1, random.fork(i));
    }
  }

  Value rebuild_result(size_t& next_step) {
    Step& step = steps_[next_step++];
    if (!step.child_count) return std::move(step.result);
    std::vector<Value> items(*step.child_count);
    for (Value& item : items) item = rebuild_result(next_step);
    return items;
  }

  Value call_stage(std::span<const Value> inputs, uint64_t seed, size_t item_count) const {
    std::optional<Stopwatch> stopwatch;
    if (executor_.profile) stopwatch.emplace();
    Value result = node_.stage->call(inputs, seed);
    if (stopwatch) executor_.profile->add_calls(slot_, stopwatch->get_seconds(), item_count);
    return result.is_error() ? prefix_error(node_.id, result) : std::move(result);
  }

  /// Bisects a batch that fails, to isolate the failing items.
  void call_batch(size_t first, size_t count) {
    if (count == 0) return;
    std::vector<Value> lists, column(count);
    for (size_t port = 0; port < port_count_; ++port) {
      for (size_t i = 0; i < count; ++i) column[i] = get_arguments(first + i)[port];
      lists.push_back(Value::list(column));
    }
    const Value results = call_stage(lists, calls_[first].seed, count);
    if (results.kind() == MIDAD_LIST && results.size() == count) {
      for (size_t i = 0; i < count; ++i) steps_[calls_[first + i].step_index].result = results.items()[i];
    } else if (count == 1) {
      steps_[calls_[first].step_index].result =
          results.is_error()
              ? results
              : Value::error(node_.id + ": it did not return one result for each item", MIDAD_INTERNAL_ERROR);
    } else {
      call_batch(first, count / 2);
      call_batch(first + count / 2, count - count / 2);
    }
  }

  const Executor& executor_;
  Slot slot_;
  const Node& node_;
  size_t port_count_;
  std::vector<Step> steps_;
  std::vector<Call> calls_;
  std::vector<Value> arguments_;
};

}  // namespace

void Executor::compute_slot(Slot slot, std::span<Item> items) const {
  const Node& node = pipeline.nodes[slot - 1];
  if (node.type->has(MIDAD_AUGMENTS) && std::ranges::all_of(items, [](const Item& item) { return item.seed == 0; })) {
    for (Item& item : items) item.slots[slot] = item.slots[node.inputs[0]];
  } else {
    CallPlan(*this, slot).execute(items);
  }
}

Value Executor::get_input(const Node& node, size_t port, const Item& item) const {
  const Slot slot = node.inputs[port];
  if (slot == 0 || !pipeline.nodes[slot - 1].has_text) return item.slots[slot];
  return convert_text_value(item.slots[slot], pipeline.nodes[slot - 1].output.base, node.get_port_type(port).base,
                            item.input_line);
}

}  // namespace midad
