#include "runtime/flow.hpp"

#include <tbb/flow_graph.h>
#include <format>
#include <midad/services.hpp>
#include <numeric>

#include "host/context.hpp"
#include "host/stopwatch.hpp"

namespace flow = tbb::flow;

namespace midad {
namespace {

constexpr size_t messages_per_thread = 3;

struct Message : PageBatch {
  size_t sequence_number = 0, first_page_index = 0;
};
using MessagePointer = std::shared_ptr<Message>;

/// Whether a line pipeline returned little text, or a low confidence, for an image with the shape of a page.
bool is_page_read_as_line(const Pipeline& pipeline, const PageResult& page) {
  constexpr int min_page_height = 200, max_aspect_ratio = 5;
  constexpr size_t max_text_bytes = 4;
  if (pipeline.is_page_pipeline || !page.is_whole_image()) return false;
  const PortType& output = pipeline.nodes.back().output;
  const Value &scan = page.items[0].slots.front(), &result = page.items[0].slots.back();
  if (output.base != Reading::type || output.depth > 0 || scan.kind() != MIDAD_TENSOR) return false;
  const Image image(scan);
  if (image.height() < min_page_height || image.width() > max_aspect_ratio * image.height()) return false;
  if (result.kind() != MIDAD_RECORD) return !result;
  // A classifier ranks candidates, and its labels may be short.
  const Reading reading(result);
  return reading.candidates.empty() && (reading.text.size() <= max_text_bytes || reading.confidence < 0.5);
}

}  // namespace

Value PageResult::find_error() const {
  const Value& value = is_whole_image() ? items[0].slots.back() : loaded_value;
  return value.is_error() ? value : Value();
}

std::string PageResult::format_name() const {
  return entry.page_number == 1 && entry.page_count <= 1 ? entry.source
                                                         : std::format("{}, page {}", entry.source, entry.page_number);
}

std::string PageResult::format_item_name(size_t index) const {
  const InputLine& line = document.lines[index];
  return line.has(&InputLine::id) ? std::format("{}, line {}", format_name(), line.id) : format_name();
}

bool PageBatch::is_full() const { return pages.size() >= max_page_count || byte_count >= max_byte_count; }

void PageBatch::add_entry(Entry entry) {
  byte_count += entry.byte_count;
  pages.push_back({std::move(entry)});
}

void PageBatch::load_pages(const Executor& executor) {
  parallel_for(pages.size(), [&](size_t i) {
    const Stopwatch stopwatch;
    PageResult& page = pages[i];
    page.loaded_value = load_document(page.entry);
    if (!page.loaded_value.is_error()) {
      if (Value error = catching([&] { page.document = Document(page.loaded_value); })) page.loaded_value = error;
    }
    if (executor.profile) executor.profile->add_calls(0, stopwatch.get_seconds(), 1);
  });
  for (const PageResult& page : pages) {
    for (const InputLine& line : page.document.lines) {
      Item& item = items.emplace_back(std::vector<Value>(executor.pipeline.nodes.size() + 1));
      item.slots[0] = line.image;
      item.is_page_continuation = &line != page.document.lines.data();
      item.input_line = &line;
    }
  }
  size_t first_item = 0;
  for (PageResult& page : pages) {
    page.items = std::span(items).subspan(first_item, page.document.lines.size());
    first_item += page.items.size();
  }
}

void PageBatch::free_slots(const std::vector<Slot>& slots) {
  for (Item& item : items) {
    for (const Slot slot : slots) item.slots[slot] = {};
  }
}

FlowPlan FlowPlan::make_complete(const Pipeline& pipeline) {
  FlowPlan plan{std::vector<Slot>(pipeline.nodes.size()), std::vector<bool>(pipeline.nodes.size() + 1)};
  std::ranges::iota(plan.computed_slots, 1);
  plan.is_retained.front() = plan.is_retained.back() = true;
  return plan;
}

FlowPlan FlowPlan::make_partial(const Pipeline& pipeline, const std::vector<Slot>& slots) {
  FlowPlan plan{{}, pipeline.find_required_slots(slots)};
  for (Slot slot = 1; slot < plan.is_retained.size(); ++slot) {
    if (plan.is_retained[slot]) plan.computed_slots.push_back(slot);
  }
  return plan;
}

std::vector<std::vector<Slot>> FlowPlan::find_last_uses(const Pipeline& pipeline) const {
  std::vector<std::vector<Slot>> freed_slots(is_retained.size());
  std::vector<bool> is_live = is_retained;
  for (auto slot = computed_slots.rbegin(); slot != computed_slots.rend(); ++slot) {
    for (const Slot input : pipeline.nodes[*slot - 1].inputs) {
      if (!is_live[input]) freed_slots[*slot].push_back(input);
      is_live[input] = true;
    }
  }
  return freed_slots;
}

void run_flow_graph(const Executor& executor, const FlowPlan& plan, Inputs& inputs,
                    const std::function<void(const PageResult&)>& sink) {
  RunContext& context = RunContext::get_current();
  size_t message_count = 0, input_page_count = 0, output_page_count = 0;
  flow::graph graph;
  flow::input_node<MessagePointer> source(graph, [&](tbb::flow_control& control) {
    const RunContext::Scope scope(context);
    auto message = std::make_shared<Message>();
    while (!message->is_full() && !context.is_cancelled()) {
      // Waiting for input would block a thread that the pages in flight may need.
      auto entry = inputs.read_next_entry(message_count == 0 && message->pages.empty());
      if (!entry) break;
      message->add_entry(std::move(*entry));
    }
    if (message->pages.empty()) {
      control.stop();
    } else {
      message->sequence_number = message_count++;
      message->first_page_index = std::exchange(input_page_count, input_page_count + message->pages.size());
    }
    return message;
  });
  flow::limiter_node<MessagePointer> limiter(graph,
                                             messages_per_thread * static_cast<size_t>(context.get_thread_count()));
  flow::make_edge(source, limiter);

  std::deque<flow::function_node<MessagePointer, MessagePointer>> nodes;
  flow::make_edge(limiter, nodes.emplace_back(graph, flow::unlimited, [&](const MessagePointer& message) {
    const RunContext::Scope scope(context);
    if (!context.is_cancelled()) message->load_pages(executor);
    return message;
  }));
  const auto freed_slots = plan.find_last_uses(executor.pipeline);
  for (const Slot slot : plan.computed_slots) {
    auto& previous = nodes.back();
    flow::make_edge(previous, nodes.emplace_back(graph, flow::unlimited, [&, slot](const MessagePointer& message) {
      const RunContext::Scope scope(context);
      if (!context.is_cancelled()) executor.compute_slot(slot, message->items);
      if (message->first_page_index >= plan.traced_page_count) message->free_slots(freed_slots[slot]);
      return message;
    }));
  }

  bool is_page_hint_pending = plan.is_retained.front() && plan.is_retained.back() &&
                              plan.computed_slots.size() == executor.pipeline.nodes.size();
  flow::sequencer_node<MessagePointer> sequencer(
      graph, [](const MessagePointer& message) { return message->sequence_number; });
  flow::function_node<MessagePointer, flow::continue_msg> sink_node(
      graph, flow::serial, [&](const MessagePointer& message) {
        const RunContext::Scope scope(context);
        for (const PageResult& page : message->pages) {
          // After a cancellation the pages are incomplete.
          if (context.is_cancelled()) break;
          if (is_page_hint_pending && is_page_read_as_line(executor.pipeline, page)) {
            is_page_hint_pending = false;
            context.log(
                std::format("midad: {0} looks like a whole page, but {1} reads each image as one line. For pages use a "
                            "page pipeline, "
                            "such as latin or arabic, with --set recognizer={1}",
                            page.format_name(), executor.pipeline.name));
          }
          sink(page);
          ++output_page_count;
        }
        context.report_progress(message->pages.back().entry.done_fraction,
                                std::format("{} images read", output_page_count));
        *message = {};  // The graph's buffers hold copies of the pointer.
        return flow::continue_msg();
      });
  flow::make_edge(nodes.back(), sequencer);
  flow::make_edge(sequencer, sink_node);
  flow::make_edge(sink_node, limiter.decrementer());

  do {
    if (std::exchange(message_count, 0) > 0) graph.reset();
    source.activate();
    graph.wait_for_all();
  } while (inputs.is_waiting() && !context.is_cancelled());
  context.clear_progress();
  context.throw_if_cancelled();
  if (output_page_count != input_page_count) {
    throw Error(
        std::format("internal error: {} pages were read, but {} were processed", input_page_count, output_page_count),
        MIDAD_INTERNAL_ERROR);
  }
}

}  // namespace midad
