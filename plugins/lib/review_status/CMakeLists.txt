add_plugin_library(midad_review_status DEPENDS midad_text pugixml::pugixml Boost::headers)
