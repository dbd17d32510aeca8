add_shipped_plugin(neural midad_classification midad_ctc midad_geometry midad_nn midad_text)
set_target_properties(neural PROPERTIES INSTALL_RPATH $ORIGIN/..)
