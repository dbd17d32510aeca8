add_shipped_plugin(report midad_image_io midad_page_export Boost::headers)
