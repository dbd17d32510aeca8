// Session for Python. Rows and summaries cross as the JSON that the command line prints.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <thread>

#include "cli/command_line.hpp"
#include "python/stages.hpp"
#include "python/values.hpp"
#include "session/front_end.hpp"
#include "session/session.hpp"

namespace py = pybind11;

namespace midad {
namespace {

using Strings = std::vector<std::string>;

template <class T>
Value copy_to_tensor(const py::array& source) {
  const py::array_t<T, py::array::c_style | py::array::forcecast> array(source);
  Value tensor = Value::tensor<T>({array.shape(), array.shape() + array.ndim()});
  std::copy_n(array.data(), array.size(), static_cast<T*>(tensor.raw()->data));
  return tensor;
}

/// `content` is None, bytes or an array.
Value convert_content(const py::handle& content) {
  if (content.is_none()) return {};
  if (py::isinstance<py::bytes>(content)) return Value::from_bytes(content.cast<std::string_view>());
  const auto array = content.cast<py::array>();
  return py::isinstance<py::array_t<uint8_t>>(array) ? copy_to_tensor<uint8_t>(array) : copy_to_tensor<float>(array);
}

/// One call from Python. It forwards to a midad.Context, and lets signal handlers cancel the run.
class PythonRun {
 public:
  /// Requires the GIL.
  PythonRun(int thread_count, const py::object& python_context)
      : python_context_(python_context), context_(thread_count, make_callbacks()) {}

  /// Releases the GIL around `function(context)`. An exception from a callback or signal handler takes precedence.
  template <class Function>
  void execute(const Function& function) {
    try {
      const py::gil_scoped_release unlocked;
      context_.execute([&] { function(context_); });
    } catch (...) {
      if (!python_exception_ && PyErr_CheckSignals() != 0) throw py::error_already_set();
      if (!python_exception_) throw;
    }
    free_released_arrays();
    if (python_exception_) std::rethrow_exception(python_exception_);
  }

  /// Calls `function` with the GIL. Its exception cancels the run.
  void call_python(const std::function<void()>& function) {
    const py::gil_scoped_acquire locked;
    try {
      function();
    } catch (...) {
      if (!python_exception_) python_exception_ = std::current_exception();
      context_.cancel();
    }
  }

 private:
  /// Limits contention for the GIL.
  static constexpr double poll_interval = 0.1;

  RunContext::Callbacks make_callbacks() {
    RunContext::Callbacks callbacks{.is_cancelled = [this] { return poll_cancellation(); }};
    if (!python_context_.attr("log").is_none()) {
      callbacks.log = [this](std::string_view message) {
        call_python([&] { python_context_.attr("log")(decode_text(message)); });
      };
    }
    if (!python_context_.attr("progress").is_none()) {
      callbacks.report_progress = [this](double fraction, std::string_view status) {
        if (!is_due(next_progress_time_)) return;
        call_python([&] {
          python_context_.attr("progress")(fraction < 0 ? std::nullopt : std::optional(fraction), decode_text(status));
        });
      };
    }
    if (python_context_.attr("is_cancelled").cast<bool>()) callbacks.is_cancelled = [] { return true; };
    return callbacks;
  }

  bool is_due(std::atomic<double>& next_time) const {
    const double now = stopwatch_.get_seconds();
    double time = next_time;
    return now >= time && next_time.compare_exchange_strong(time, now + poll_interval);
  }

  /// Python runs signal handlers only on its main thread, so the calling thread polls on a schedule of its own.
  bool poll_cancellation() {
    if (is_due(std::this_thread::get_id() == calling_thread_ ? next_caller_poll_time_ : next_worker_poll_time_)) {
      call_python([&] {
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        if (python_context_.attr("is_cancelled").cast<bool>()) context_.cancel();
      });
    }
    return false;
  }

  py::object python_context_;
  std::exception_ptr python_exception_;  ///< Guarded by the GIL.
  const std::thread::id calling_thread_ = std::this_thread::get_id();
  const Stopwatch stopwatch_;
  std::atomic<double> next_progress_time_ = 0, next_caller_poll_time_ = poll_interval,
                      next_worker_poll_time_ = poll_interval;
  RunContext context_;
};

class Engine {
 public:
  Engine(const std::string& prefix, const std::string& name, const Strings& settings, const Strings& plugin_paths,
         int thread_count)
      : registry_(prefix, {plugin_paths.begin(), plugin_paths.end()}), thread_count_(thread_count) {
    const py::gil_scoped_release unlocked;
    RunContext(thread_count).execute([&] { session_ = std::make_unique<Session>(registry_, name, settings); });
  }

  /// Returns the rows, unless `on_row` is a function that takes each.
  py::bytes run(const std::vector<std::pair<std::string, py::object>>& named_contents, const py::object& context,
                const py::object& on_row) const {
    std::vector<Input> inputs;
    inputs.reserve(named_contents.size());
    for (const auto& [name, content] : named_contents) inputs.push_back({name, convert_content(content)});
    std::string rows;
    RunOptions options;
    options.allows_empty_input = true;
    options.output.formats = {"jsonl"};
    PythonRun python_run(thread_count_, context);
    options.output.write_bytes = [&](std::string_view bytes) {
      if (on_row.is_none()) return static_cast<void>(rows += bytes);
      python_run.call_python([&] { on_row(py::bytes(bytes)); });
    };
    python_run.execute([&](RunContext& run) { session_->run(run, std::move(inputs), options); });
    return rows;
  }

  std::string evaluate(const Strings& data, bool folds_conventions, const py::object& context) const {
    std::string summary;
    PythonRun(thread_count_, context).execute([&](RunContext& run) {
      summary = format_json(session_->evaluate(run, data, {{}, folds_conventions}).summaries.front());
    });
    return summary;
  }

  bool is_python_stage(const std::string& name) const {
    const StageType* type = registry_.find_stage(name);
    return type && type->library.filename().string().starts_with("_midad.");
  }

  /// Trains a copy, so that this pipeline is unchanged.
  void train(const TrainingOptions& options, const py::object& context) const {
    PythonRun(thread_count_, context).execute([&](RunContext& run) { session_->reload().train(run, options); });
  }

 private:
  Registry registry_;
  int thread_count_;
  std::unique_ptr<Session> session_;
};

void translate_error(std::exception_ptr exception) {
  constexpr std::array code_names{"bad_input", "limit_exceeded", "cancelled", "internal"};
  try {
    std::rethrow_exception(std::move(exception));
  } catch (const Error& error) {
    const py::object type = py::module_::import("midad").attr("Error");
    const py::object message = decode_text(error.what());
    PyErr_SetObject(type.ptr(), type(message, code_names[std::min<size_t>(error.code, MIDAD_INTERNAL_ERROR)]).ptr());
  }
}

}  // namespace
}  // namespace midad

PYBIND11_MODULE(_midad, module) {
  using midad::Engine, midad::Strings, midad::TrainingOptions;
  midad::start_host();
  module.attr("__version__") = MIDAD_VERSION;
  py::register_local_exception_translator(midad::translate_error);
  module.def("register_stage", midad::register_python_stage);
  module.def("run_program", [](Strings arguments, const std::string& prefix) {
    std::vector<char*> pointers;
    for (std::string& argument : arguments) pointers.push_back(argument.data());
    const py::gil_scoped_release unlocked;
    return midad::run_program(static_cast<int>(pointers.size()), pointers.data(), prefix);
  });
  py::class_<TrainingOptions>(module, "TrainingOptions")
      .def(py::init([](Strings data, Strings validation_data, const std::string& model_path, std::string teacher_name,
                       double time_limit, uint64_t seed, bool is_resuming, bool folds_conventions,
                       bool allows_overwrite, bool is_adaptation) {
        return TrainingOptions{.data = std::move(data),
                               .validation_data = std::move(validation_data),
                               .model_path = model_path,
                               .teacher_name = std::move(teacher_name),
                               .time_limit = time_limit,
                               .seed = seed,
                               .is_resuming = is_resuming,
                               .folds_conventions = folds_conventions,
                               .allows_overwrite = allows_overwrite,
                               .is_adaptation = is_adaptation};
      }));
  py::class_<Engine>(module, "Engine")
      .def(py::init<std::string, std::string, Strings, Strings, int>())
      .def("is_python_stage", &Engine::is_python_stage)
      .def("run", &Engine::run)
      .def("evaluate", &Engine::evaluate)
      .def("train", &Engine::train);
}
