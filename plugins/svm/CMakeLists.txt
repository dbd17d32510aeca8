find_library(LIBSVM_LIBRARY svm REQUIRED)
add_shipped_plugin(svm midad_classification ${LIBSVM_LIBRARY})
