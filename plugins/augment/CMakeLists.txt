add_shipped_plugin(augment opencv::imgproc)
