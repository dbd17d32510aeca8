add_library(midad_ctc INTERFACE)
target_link_libraries(midad_ctc INTERFACE midad::sdk)
