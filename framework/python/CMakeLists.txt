find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 REQUIRED)

pybind11_add_module(_midad NO_EXTRAS binding.cpp stages.cpp values.cpp)
target_compile_definitions(_midad PRIVATE MIDAD_VERSION="${PROJECT_VERSION}")
target_compile_options(_midad PRIVATE -O1)
target_link_libraries(_midad PRIVATE midad_framework)

if(SKBUILD)
  # The wheel's package directory is an installation, with the Python files beside bin, lib and share.
  install(TARGETS _midad DESTINATION .)
else()
  # build/python/midad is the same package, built from symbolic links.
  set(package ${PROJECT_BINARY_DIR}/python/midad)
  set_target_properties(_midad PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS midad/*.py)
  foreach(path ${modules} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib ${PROJECT_BINARY_DIR}/share)
    get_filename_component(name ${path} NAME)
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
