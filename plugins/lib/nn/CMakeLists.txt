# The kernels are built once for each x86-64 level. The dynamic loader selects the highest one that the processor
# supports from glibc-hwcaps/, and otherwise the portable one.
file(GLOB kernel_sources CONFIGURE_DEPENDS backends/cpu/simd/*.cpp)

function(add_kernel_library target subdirectory)
  add_library(${target} SHARED ${kernel_sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  # Both warnings arise inside the compiler's and Eigen's vector headers.
  target_compile_options(${target} PRIVATE -O3 -ffp-contract=fast -fno-math-errno -Wno-ignored-attributes
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>" ${ARGN})
  # libFuzzer's tracing would slow these loops several times over.
  target_compile_options(${target} PRIVATE $<$<BOOL:${MIDAD_SANITIZE}>:-fno-sanitize=fuzzer-no-link>)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME midad_kernels LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/midad/${subdirectory})
  install(TARGETS ${target} DESTINATION lib/midad/${subdirectory})
endfunction()

add_kernel_library(midad_kernels .)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  foreach(level x86-64-v3 x86-64-v4)
    add_kernel_library(midad_kernels_${level} glibc-hwcaps/${level} -march=${level})
    set_target_properties(midad_kernels_${level} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    add_dependencies(midad_kernels midad_kernels_${level})
  endforeach()
endif()

find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_library(PROTOBUF_LIBRARY protobuf REQUIRED)
add_plugin_library(midad_nn
  SOURCES *.cpp backends/cpu/*.cpp graph/*.cpp model/*.cpp onnx/*.cpp ops/*.cpp passes/*.cpp training/*.cpp
  DEPENDS midad_ctc midad_kernels midad_text)
target_link_libraries(midad_nn PRIVATE ${ONNX_PROTO_LIBRARY} ${PROTOBUF_LIBRARY})
target_compile_definitions(midad_nn PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
