#include "runtime/stage_cache.hpp"

#include <mutex>

#include "storage/hash.hpp"

namespace midad {
namespace {

class MemoizedStage {
 public:
  explicit MemoizedStage(std::shared_ptr<Stage> original)
      : original_(std::move(original)), type_(make_type()), stage_(type_) {}

  Stage* get_stage() { return &stage_; }

 private:
  struct Result {
    std::vector<Value> inputs;  ///< Retained, so that their addresses are not reused.
    Value output;
  };

  StageType make_type() {
    const StageType& original = original_->get_type();
    midad_stage table{};
    table.size = sizeof table;
    table.name = original.table.name;
    table.summary = original.table.summary;
    table.inputs = original.table.inputs;
    table.output = original.table.output;
    table.user_data = this;
    table.create_instance = [](void* user_data, const midad_value*, void** self) -> const midad_value* {
      *self = user_data;
      return nullptr;
    };
    table.call = [](void* self, const midad_value* const* inputs, size_t count, uint64_t seed) {
      const std::span values(reinterpret_cast<const Value*>(inputs), count);
      return catching([&] { return static_cast<MemoizedStage*>(self)->call_stage(values, seed); }).detach();
    };
    return {table, original.library};
  }

  Value call_stage(std::span<const Value> inputs, uint64_t seed) {
    const uint64_t key = hash_bytes({reinterpret_cast<const char*>(inputs.data()), inputs.size_bytes()});
    std::unique_lock lock(mutex_);
    if (const auto found = results_.find(key); found != results_.end()) return found->second.output;
    lock.unlock();
    Result result{{inputs.begin(), inputs.end()}, original_->call(inputs, seed)};
    lock.lock();
    return results_.try_emplace(key, std::move(result)).first->second.output;
  }

  std::shared_ptr<Stage> original_;
  StageType type_;
  Stage stage_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Result> results_;
};

/// The executor builds new values for batches, gathers and conversions, so their identities never repeat.
bool is_memoizable(const Pipeline& pipeline, const Node& node) {
  const StageType& type = *node.type;
  return !type.is_trainable() && !type.has(MIDAD_AUGMENTS) && !type.has(MIDAD_BATCH) &&
         std::ranges::max(type.inputs, {}, &PortType::depth).depth == 0 &&
         std::ranges::none_of(node.inputs, [&](Slot slot) { return slot > 0 && pipeline.nodes[slot - 1].has_text; });
}

}  // namespace

std::vector<Slot> StageCache::share_stages(Pipeline& pipeline) {
  std::vector<Slot> shared_slots;
  std::vector<uint64_t> hashes(pipeline.nodes.size() + 1);  // 0 for a slot that is not shared.
  hashes[0] = 1;
  for (Slot slot = 1; slot < hashes.size(); ++slot) {
    Node& node = pipeline.nodes[slot - 1];
    if (!is_memoizable(pipeline, node) ||
        std::ranges::any_of(node.inputs, [&](Slot input) { return hashes[input] == 0; }))
      continue;
    hashes[slot] = hash_value(node.settings, hash_bytes(node.type->name));
    for (const Slot input : node.inputs) hashes[slot] = combine_hashes(hashes[slot], hashes[input]);
    std::shared_ptr<Stage> stage = stages_by_hash_[hashes[slot]].lock();
    if (!stage) {
      const auto owner = std::make_shared<MemoizedStage>(node.stage);
      stages_by_hash_[hashes[slot]] = stage = std::shared_ptr<Stage>(owner, owner->get_stage());
    }
    node.stage = stage;
    shared_slots.push_back(slot);
  }
  return shared_slots;
}

}  // namespace midad
