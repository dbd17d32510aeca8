add_shipped_plugin(classify midad_classification Eigen3::Eigen ICU::uc)
