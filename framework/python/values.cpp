#include "python/values.hpp"

#include <pybind11/numpy.h>

#include <array>
#include <cstring>
#include <mutex>

namespace py = pybind11;

namespace midad {
namespace {

/// NumPy's type character for each midad_element.
constexpr std::string_view element_characters = "Bbiefd";
constexpr std::array<uint8_t, 6> element_sizes{1, 1, 4, 2, 4, 8};
constexpr auto capsule_name = "midad.tensor";
constexpr int max_depth = 64;

struct ReleasedArrays {
  std::mutex mutex;
  std::vector<PyObject*> arrays;
};

/// Never destroyed, since values may be released during exit.
ReleasedArrays& get_released_arrays() {
  static auto& released = *new ReleasedArrays;
  return released;
}

void release_array(void* array) {
  ReleasedArrays& released = get_released_arrays();
  const std::lock_guard lock(released.mutex);
  released.arrays.push_back(static_cast<PyObject*>(array));
}

py::object convert_tensor(const Value& tensor) {
  const midad_value& raw = *tensor.raw();
  const auto owner = py::reinterpret_steal<py::object>(
      PyCapsule_New(const_cast<midad_value*>(Value(tensor).detach()), capsule_name, [](PyObject* capsule) {
        Value::adopt(static_cast<const midad_value*>(PyCapsule_GetPointer(capsule, capsule_name)));
      }));
  // pybind11 before 2.12 misreads the item size of NumPy 2.
  std::vector<py::ssize_t> strides(raw.rank, element_sizes.at(raw.element));
  for (size_t axis = raw.rank; axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * raw.shape[axis - 1];
  py::array array(py::dtype(std::string(1, element_characters.at(raw.element))),
                  std::vector<py::ssize_t>(raw.shape, raw.shape + raw.rank), strides, raw.data, owner);
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

Value convert_array(py::handle object, const Value& source_image) {
  const bool is_unshared = object.ref_count() == 1;
  const auto array = py::reinterpret_borrow<py::array>(object);
  const size_t element = element_characters.find(array.dtype().char_());
  if (element == std::string_view::npos || array.ndim() > MIDAD_MAX_RANK || (array.flags() & py::array::c_style) == 0)
    throw Error("an array must be contiguous, have up to 4 dimensions, and hold uint8, int8, int32 or floats");
  auto description = detail::make_description(MIDAD_TENSOR);
  description.element = static_cast<uint32_t>(element);
  description.rank = static_cast<uint32_t>(array.ndim());
  std::copy_n(array.shape(), array.ndim(), description.shape);
  if (PyCapsule_IsValid(array.base().ptr(), capsule_name)) {
    const auto* original = static_cast<const midad_value*>(PyCapsule_GetPointer(array.base().ptr(), capsule_name));
    if (original->data == array.data() && original->element == element &&
        std::ranges::equal(original->shape, description.shape))
      return Value::share(original);
  }
  if (array.ndim() == 2 && array.size() > 0 && source_image.kind() == MIDAD_TENSOR && source_image.raw()->rank == 2) {
    const midad_value& source = *source_image.raw();
    const auto get_scale = [&](int axis) {
      return static_cast<double>(source.shape[axis]) / static_cast<double>(array.shape(axis));
    };
    const std::array scales{get_scale(1), get_scale(0), 1.0};
    for (size_t i = 0; i < 6; ++i) description.to_page[i] = source.to_page[i] * scales[i % 3];
  }
  if (is_unshared && array.owndata()) {
    description.data = const_cast<void*>(array.data());
    return Value::create(description, release_array, array.inc_ref().ptr());
  }
  Value tensor = Value::create(description);
  std::memcpy(tensor.raw()->data, array.data(), tensor.size() * element_sizes.at(element));
  return tensor;
}

std::string encode_text(py::handle text) {
  return py::str(text).attr("encode")("utf-8", "replace").cast<std::string>();
}

Value convert_object(py::handle object, const Value& source_image, int depth) {
  if (depth > max_depth) throw Error("a Python value is nested too deeply, or contains itself");
  if (object.is_none()) return {};
  if (py::isinstance<py::array>(object)) return convert_array(object, source_image);
  if (py::isinstance<py::bool_>(object)) return object.cast<bool>();
  if (py::isinstance<py::float_>(object) || py::isinstance<py::int_>(object)) return object.cast<double>();
  if (py::isinstance<py::str>(object)) return object.cast<std::string_view>();
  if (py::isinstance<py::dict>(object)) {
    Record record;
    for (const auto& [key, item] : py::reinterpret_borrow<py::dict>(object))
      record.set(py::str(key).cast<std::string>(), convert_object(item, {}, depth + 1));
    return record;
  }
  if (py::isinstance<py::list>(object) || py::isinstance<py::tuple>(object)) {
    std::vector<Value> items;
    items.reserve(py::len(object));
    for (py::ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object.ptr()); ++i)
      items.push_back(convert_object(PySequence_Fast_GET_ITEM(object.ptr(), i), source_image, depth + 1));
    return items;
  }
  if (PyExceptionInstance_Check(object.ptr())) return Value::error(encode_text(object));
  throw Error("cannot pass a Python value of the type " + encode_text(py::type::of(object).attr("__name__")) +
              "; use arrays, numbers, texts, lists and dictionaries");
}

}  // namespace

py::object decode_text(std::string_view text) {
  return py::reinterpret_steal<py::object>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<py::ssize_t>(text.size()), "replace"));
}

py::object convert_to_python(const Value& value) {
  switch (value.kind()) {
    case MIDAD_FLAG:
      return py::bool_(value.flag());
    case MIDAD_NUMBER: {
      const double number = value.number();
      return std::abs(number) < 0x1p53 && number == std::floor(number)
                 ? py::object(py::int_(static_cast<int64_t>(number)))
                 : py::float_(number);
    }
    case MIDAD_TEXT:
    case MIDAD_ERROR:
      return decode_text(value.text());
    case MIDAD_BYTES:
      return py::bytes(value.get_bytes());
    case MIDAD_TENSOR:
      return convert_tensor(value);
    case MIDAD_LIST: {
      py::list items;
      for (const Value& item : value.items()) items.append(convert_to_python(item));
      return items;
    }
    case MIDAD_RECORD: {
      py::dict fields;
      for (size_t i = 0; i < value.size(); ++i)
        fields[decode_text(value.name(i))] = convert_to_python(value.items()[i]);
      return fields;
    }
    default:
      return py::none();
  }
}

Value convert_from_python(py::handle object, const Value& source_image) {
  return convert_object(object, source_image, 0);
}

void free_released_arrays() {
  ReleasedArrays& released = get_released_arrays();
  std::unique_lock lock(released.mutex);
  const std::vector<PyObject*> arrays = std::exchange(released.arrays, {});
  lock.unlock();
  for (PyObject* array : arrays) Py_DECREF(array);
}

}  // namespace midad
