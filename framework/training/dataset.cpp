#include "training/dataset.hpp"

#include <format>
#include <map>
#include <midad/random.hpp>
#include <midad/services.hpp>
#include <midad/unicode.hpp>
#include <set>

#include "host/errors.hpp"
#include "runtime/results.hpp"
#include "storage/hash.hpp"

namespace midad {
namespace {

constexpr size_t max_validation_samples = 1000, samples_per_batch = 256;

/// Whether the text is a recogniser's output that nobody has corrected or checked.
bool is_unchecked(const InputLine& line) {
  return line.lines.empty() ? line.review_status == ReviewStatus::unchecked
                            : std::ranges::all_of(line.lines, is_unchecked);
}

/// The teacher's texts for the unlabelled lines, by line index.
std::map<size_t, std::string> compute_teacher_labels(const PageResult& page, const Teacher& teacher) {
  std::vector<size_t> indices;
  std::vector<Value> scans;
  for (size_t i = 0; i < page.items.size(); ++i) {
    const InputLine& line = page.document.lines[i];
    if (!line.image || (!is_unchecked(line) && !clean_label(line.text).empty())) continue;
    indices.push_back(i);
    scans.push_back(line.image);
  }
  const std::vector<std::string> texts = teacher.label_images(scans);
  std::map<size_t, std::string> labels;
  for (size_t i = 0; i < indices.size(); ++i) labels[indices[i]] = texts[i];
  return labels;
}

}  // namespace

Dataset::Dataset(const Executor& executor, Slot first_slot, const TrainingOptions& options)
    : executor_(executor),
      cache_(options.cache_bytes),
      seed_(options.seed),
      folds_conventions_(options.folds_conventions),
      is_computed_(executor.pipeline.nodes.size() + 1),
      is_augmented_(is_computed_.size()) {
  is_computed_[0] = true;
  for (Slot slot = 1; slot < is_computed_.size(); ++slot) {
    const Node& node = executor.pipeline.nodes[slot - 1];
    is_augmented_[slot] = node.type->has(MIDAD_AUGMENTS) ||
                          std::ranges::any_of(node.inputs, [&](Slot input) { return is_augmented_[input]; });
  }
  plan_ = first_slot > 0 ? advance_to(first_slot) : FlowPlan{{}, is_computed_};
}

FlowPlan Dataset::advance_to(Slot slot) {
  const Pipeline& pipeline = executor_.pipeline;
  const std::vector<bool> is_required = pipeline.find_required_slots(pipeline.nodes[slot - 1].inputs);
  FlowPlan plan{{}, std::vector<bool>(is_required.size())};
  target_slot_ = slot;
  required_slots_.clear();
  recomputed_slots_.clear();
  for (Slot dependency = 1; dependency < slot; ++dependency) {
    if (!is_required[dependency]) continue;
    required_slots_.push_back(dependency);
    if (!is_computed_[dependency]) plan.computed_slots.push_back(dependency);
    if (is_augmented_[dependency]) recomputed_slots_.push_back(dependency);
    is_computed_[dependency] = true;
  }
  for (Slot consumer = 1; consumer < is_required.size(); ++consumer) {
    for (const Slot input : pipeline.nodes[consumer - 1].inputs) {
      if (!is_computed_[consumer] || (is_augmented_[consumer] && !is_augmented_[input])) plan.is_retained[input] = true;
    }
  }
  return plan;
}

bool Dataset::cache_sample(Sample& sample, Item& item) {
  for (const Slot slot : target_slot_ > 0 ? executor_.pipeline.nodes[target_slot_ - 1].inputs : std::vector<Slot>{0}) {
    const Value& input = item.slots[slot];
    if (input && !input.is_error()) continue;
    log_failure(sample.truth.name, input ? input.text() : "skipped: it is blank");
    failure_count_ += input.is_error();
    return false;
  }
  for (Slot slot = 0; slot < item.slots.size(); ++slot) {
    if (!plan_.is_retained[slot]) item.slots[slot] = {};
  }
  cache_.store_slots(sample.cache_handle, item.slots);
  return true;
}

void Dataset::read_samples(Inputs& inputs, midad_sample_set set, const Teacher* teacher) {
  std::vector<Sample> samples;
  size_t empty_label_count = 0, unlabelled_count = 0, unchecked_count = 0;
  run_flow_graph(executor_, plan_, inputs, [&](const PageResult& page) {
    if (page.loaded_value.is_error()) failure_count_ += log_failures(page);
    const auto teacher_labels = teacher ? compute_teacher_labels(page, *teacher) : std::map<size_t, std::string>();
    for (size_t i = 0; i < page.items.size(); ++i) {
      const InputLine& line = page.document.lines[i];
      if (is_unchecked(line) && !teacher_labels.contains(i)) {
        unchecked_count += std::max<size_t>(line.lines.size(), 1);
        continue;
      }
      const std::u32string cleaned = clean_label(teacher_labels.contains(i) ? teacher_labels.at(i) : line.text);
      const std::string label = utf8(folds_conventions_ ? fold_conventions(cleaned) : cleaned);
      if (label.empty() && line.is_corpus) continue;
      if (label.empty() && line.lines.empty()) {
        const bool has_label = line.has(&InputLine::text);
        log_failure(page.format_item_name(i),
                    has_label ? "skipped: its label is empty" : "skipped: it has no ground truth");
        ++(has_label ? empty_label_count : unlabelled_count);
        continue;
      }
      Sample sample{{}, {}, Random(seed_).fork(samples.size()).bits()};
      sample.truth.name = page.format_item_name(i);
      sample.truth.text = label;
      sample.truth.source = page.entry.source;
      if (line.has(&InputLine::lines)) sample.truth.lines = line.lines;
      sample.truth.is_generated = line.is_generated;
      sample.truth.is_corpus = line.is_corpus;
      sample.has_teacher_label = teacher_labels.contains(i);
      sample.is_directory_label = line.is_directory_label;
      if (line.is_generated) {
        sample.generator = page.entry.reader;
        sample.description = page.entry.description;
      } else if (!line.is_corpus && !cache_sample(sample, page.items[i])) {
        continue;
      }
      fingerprint_ = compute_fingerprint(label, fingerprint_);
      line.is_corpus ? texts_.push_back(std::move(sample.truth)) : samples.push_back(std::move(sample));
    }
  });
  if (unchecked_count > 0)
    log(std::format("Skipped {} lines that Midad wrote and nobody has corrected or checked.", unchecked_count));
  if (set == MIDAD_TRAINING_SET) check_directory_labels(samples);
  if (empty_label_count + unlabelled_count > 0) {
    log(std::format("Skipped {} with an empty label and {} without ground truth.", empty_label_count,
                    unlabelled_count));
  }
  if (teacher) log(std::format("The teacher labelled {}.", std::ranges::count_if(samples, &Sample::has_teacher_label)));
  for (const size_t index : Random(seed_).permutation(samples.size())) sets_[set].push_back(std::move(samples[index]));
}

void Dataset::check_directory_labels(const std::vector<Sample>& samples) const {
  // A trained classifier may learn one more class from one directory.
  const auto needs_several_labels = [](const Node& node) {
    return node.output.base == Scores::type || (node.is_untrained() && node.output.base == Reading::type);
  };
  if (samples.size() < 2 || std::ranges::none_of(executor_.pipeline.nodes, needs_several_labels)) return;
  const auto first = std::ranges::find_if(samples, &Sample::is_directory_label);
  if (first == samples.end()) return;
  // A single class directory, whose name is no other sample's label, holds images without ground truth.
  const std::string_view label = first->truth.text;
  const auto is_evidence_of_classes = [&](const Sample& sample) {
    return sample.is_directory_label != (sample.truth.text == label);
  };
  if (std::ranges::any_of(samples, is_evidence_of_classes)) return;
  // A classifier may take one class from a directory and the others from label files.
  const bool has_recognizer =
      std::ranges::any_of(executor_.pipeline.nodes, [](const Node& node) { return node.output.base == Scores::type; });
  if (!has_recognizer && !std::ranges::all_of(samples, &Sample::is_directory_label)) return;
  throw Error(
      std::format("every label is the directory name \"{}\" for the images in it, since they have no ground truth; put "
                  "each image's text in NAME.gt.txt, name a CSV manifest, or leave that directory out of DATA",
                  label));
}

void Dataset::read_unlabelled(Inputs& inputs, const Pipeline& page_pipeline, Slot line_images) {
  const FlowPlan page_plan = FlowPlan::make_partial(page_pipeline, {line_images});
  std::vector<std::vector<Sample>> pages;
  Random random(seed_);
  run_flow_graph({page_pipeline, executor_.profile}, page_plan, inputs, [&](const PageResult& page) {
    if (page.loaded_value.is_error()) failure_count_ += log_failures(page);
    std::vector<Sample>& samples = pages.emplace_back();
    for (size_t i = 0; i < page.items.size(); ++i) {
      const Value& images = page.items[i].slots[line_images];
      std::vector<Item> items;
      for (const Value& image : images.kind() == MIDAD_LIST ? images.items() : std::span(&images, 1)) {
        if (image) items.emplace_back(std::vector<Value>(is_computed_.size())).slots[0] = image;
      }
      for (const Slot slot : plan_.computed_slots) executor_.compute_slot(slot, items);
      for (Item& item : items) {
        Sample sample{{}, {}, random.bits()};
        sample.truth.name = page.format_item_name(i);
        sample.is_page_continuation = !samples.empty();
        if (cache_sample(sample, item)) samples.push_back(std::move(sample));
      }
    }
  });
  // A page's lines stay together, since decoders choose the script and language for a whole page.
  for (const size_t index : random.permutation(pages.size())) unlabelled_samples_.append_range(pages[index]);
}

std::vector<Value> Dataset::predict(std::span<const size_t> indices, uint64_t augmentation_seed, Slot slot) const {
  std::vector<Item> items;
  for (const size_t index : indices) {
    const Sample& sample = unlabelled_samples_[index];
    items.emplace_back(cache_.load_slots(sample.cache_handle),
                       augmentation_seed == 0 ? 0 : Random(sample.seed ^ augmentation_seed).bits() | 1,
                       sample.is_page_continuation);
  }
  const std::vector<bool> is_required = executor_.pipeline.find_required_slots({slot});
  for (Slot step = 1; step <= slot; ++step) {
    if (is_required[step] && (!is_computed_[step] || (augmentation_seed != 0 && is_augmented_[step])))
      executor_.compute_slot(step, items);
  }
  std::vector<Value> results(items.size());
  std::ranges::transform(items, results.begin(), [&](const Item& item) { return item.slots[slot]; });
  return results;
}

void Dataset::set_pseudo_labels(std::span<const std::pair<size_t, std::string>> labels, size_t round) {
  sets_[MIDAD_TRAINING_SET].clear();
  for (const auto& [index, label] : labels) {
    Sample& sample = sets_[MIDAD_TRAINING_SET].emplace_back(unlabelled_samples_[index]);
    sample.truth.text = label;
    sample.seed += round;
  }
}

void Dataset::split_validation_set() {
  auto &training = sets_[MIDAD_TRAINING_SET], &validation = sets_[MIDAD_VALIDATION_SET];
  const auto labelled_count = static_cast<size_t>(std::ranges::count(training, false, &Sample::has_teacher_label));
  const size_t validation_count =
      std::min((labelled_count > 0 ? labelled_count : training.size()) / 10, max_validation_samples);
  std::set<std::string_view> labels;
  for (const Sample& sample : training) labels.insert(sample.truth.text);
  const bool is_classification = 2 * labels.size() <= training.size();
  std::vector<Sample> remaining_samples;
  for (Sample& sample : training) {
    const bool is_first_of_class = is_classification && labels.erase(sample.truth.text) > 0;
    const bool is_eligible = !is_first_of_class && (!sample.has_teacher_label || labelled_count == 0);
    (validation.size() < validation_count && is_eligible ? validation : remaining_samples).push_back(std::move(sample));
  }
  training = std::move(remaining_samples);
}

void Dataset::prepare_samples(Slot slot, bool needs_training_inputs) {
  if (slot == target_slot_) return;
  plan_ = advance_to(slot);
  for (auto& samples : std::span(sets_).last(needs_training_inputs ? 2 : 1)) {
    std::vector<Sample> usable_samples;
    for (size_t first = 0; first < samples.size(); first += samples_per_batch) {
      std::vector<Item> items(std::min(samples_per_batch, samples.size() - first));
      parallel_for(items.size(), [&](size_t i) {
        const Sample& sample = samples[first + i];
        items[i].slots =
            sample.generator ? std::vector<Value>(is_computed_.size()) : cache_.load_slots(sample.cache_handle);
      });
      for (const Slot step : plan_.computed_slots) executor_.compute_slot(step, items);
      for (size_t i = 0; i < items.size(); ++i) {
        if (samples[first + i].generator || cache_sample(samples[first + i], items[i]))
          usable_samples.push_back(std::move(samples[first + i]));
      }
      progress(static_cast<double>(first) / static_cast<double>(samples.size()), "preparing samples");
    }
    samples = std::move(usable_samples);
  }
}

Value Dataset::get_truth(int set, size_t index) const {
  const auto& samples = sets_.at(static_cast<size_t>(set));
  return set == MIDAD_TRAINING_SET && index >= samples.size() ? texts_.at(index - samples.size())
                                                              : samples.at(index).truth;
}

Item Dataset::generate_item(const Sample& sample, uint64_t seed) const {
  // Its seed is 0, which disables the augmenters: the generator already varies the image.
  Item item{std::vector<Value>(is_computed_.size())};
  OpenRequest options;
  options.set(&OpenRequest::variation, static_cast<double>(seed >> 12));
  const Value document = sample.generator->call(std::array<Value, 2>{sample.description, options});
  item.slots[0] = document.is_error() ? document : Document(document).lines.at(0).image;
  return item;
}

Value Dataset::compute_inputs(int set, size_t index, uint32_t epoch) const {
  const Sample& sample = sets_.at(static_cast<size_t>(set)).at(index);
  const uint64_t seed = epoch > 0 && set == MIDAD_TRAINING_SET ? Random(sample.seed).fork(epoch).bits() | 1 : 0;
  Item item = sample.generator ? generate_item(sample, seed) : Item{cache_.load_slots(sample.cache_handle), seed};
  if (sample.generator || seed != 0) {
    for (const Slot slot : sample.generator ? required_slots_ : recomputed_slots_)
      executor_.compute_slot(slot, {&item, 1});
  }
  std::vector<Value> ports;
  const Node& node = executor_.pipeline.nodes[target_slot_ - 1];
  for (size_t port_index = 0; port_index < node.inputs.size(); ++port_index) {
    const Value& port = ports.emplace_back(executor_.get_input(node, port_index, item));
    if (port.is_error()) return prefix_error(sample.truth.name, port);
    if (!port) return {};
  }
  return ports;
}

}  // namespace midad
