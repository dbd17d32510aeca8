# Without ONNX Runtime's headers, this stage only reports what to install. The library is loaded on first use.
add_shipped_plugin(onnx midad_files opencv::imgproc ${CMAKE_DL_LIBS})
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime)
if(ONNXRUNTIME_INCLUDE_DIR AND ONNXRUNTIME_LIBRARY)
  target_include_directories(onnx SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  cmake_path(GET ONNXRUNTIME_LIBRARY PARENT_PATH library_directory)
  set_target_properties(onnx PROPERTIES BUILD_RPATH ${library_directory} INSTALL_RPATH ${library_directory})
endif()
