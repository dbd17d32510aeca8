#include "onnx/session.hpp"

#if __has_include(<onnxruntime_cxx_api.h>)

#include <dlfcn.h>
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

namespace midad::onnx {
namespace {

const Ort::Env& get_environment() {
  // It is never destroyed, since the library's own statics may be destroyed first.
  static const Ort::Env* const environment = [] {
    // Debian 13 has version 1.21, with that number in its name. Later versions only add to its API.
    constexpr int api_version = std::min(ORT_API_VERSION, 21);
    void* library = nullptr;
    for (const char* name : {"libonnxruntime.so.1", "libonnxruntime.so.1.21", "libonnxruntime.so"})
      library = library ? library : dlopen(name, RTLD_NOW);
    if (!library) throw Error(std::string(dlerror()) + ". Install ONNX Runtime, as docs/onnx.md describes");
    const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))();
    const OrtApi* api = base->GetApi(api_version);
    if (!api) throw Error("install an ONNX Runtime of at least version 1." + std::to_string(api_version));
    Ort::InitApi(api);
    auto* const env = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "midad");
    env->DisableTelemetryEvents();
    return env;
  }();
  return *environment;
}

class RuntimeSession : public Session {
 public:
  RuntimeSession(const Ort::Env& env, std::string_view model, bool uses_cuda) {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1).DisableMemPattern();
    if (uses_cuda) options.AppendExecutionProvider_CUDA(OrtCUDAProviderOptions());
    session_ = Ort::Session(env, model.data(), model.size(), options);
    if (session_.GetInputCount() != 1) throw Error("the model must have one input");
    input_name_ = session_.GetInputNameAllocated(0, allocator_).get();
    output_name_ = session_.GetOutputNameAllocated(0, allocator_).get();
  }

  std::vector<int64_t> get_input_shape() const override {
    return session_.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  }

  std::string get_metadata(const char* key) const override {
    const auto value = session_.GetModelMetadata().LookupCustomMetadataMapAllocated(key, allocator_);
    return value ? value.get() : "";
  }

  Grid<float> run(std::span<float> input, std::span<const int64_t> shape) const override {
    const Ort::Value tensor =
        Ort::Value::CreateTensor(allocator_.GetInfo(), input.data(), input.size(), shape.data(), shape.size());
    const char *const input_name = input_name_.c_str(), *const output_name = output_name_.c_str();
    const Ort::Value result = std::move(session_.Run(Ort::RunOptions(), &input_name, &tensor, 1, &output_name, 1)[0]);
    const auto info = result.GetTensorTypeAndShapeInfo();
    const std::vector<int64_t> sizes = info.GetShape();
    if (info.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || sizes.size() != 3 ||
        std::min(sizes[0], sizes[1]) != 1)
      throw Error("the model's output must be floats, as [batch, frames, classes] or [frames, batch, classes]");
    Grid<float> frames(static_cast<int>(sizes[2]), static_cast<int>(sizes[0] * sizes[1]));
    std::copy_n(result.GetTensorData<float>(), frames.size(), frames.data());
    return frames;
  }

 private:
  Ort::AllocatorWithDefaultOptions allocator_;
  mutable Ort::Session session_{nullptr};
  std::string input_name_, output_name_;
};

}  // namespace

std::unique_ptr<Session> open_session(std::string_view model, bool uses_cuda) {
  return std::make_unique<RuntimeSession>(get_environment(), model, uses_cuda);
}

}  // namespace midad::onnx

#else

std::unique_ptr<midad::onnx::Session> midad::onnx::open_session(std::string_view, bool) {
  throw Error(
      "Midad was built without ONNX Runtime. Install it with its headers and build again, as docs/onnx.md "
      "describes");
}

#endif
