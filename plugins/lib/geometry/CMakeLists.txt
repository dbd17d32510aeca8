add_plugin_library(midad_geometry DEPENDS midad_vectorize opencv::imgproc)
