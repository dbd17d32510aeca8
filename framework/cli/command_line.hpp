#pragma once

#include <filesystem>

namespace midad {

/// Runs the program, and returns its exit status. It sets the process's signal dispositions and tunes its malloc.
/// `prefix` is the installation's; if it is empty, that of the running executable.
int run_program(int argc, char** argv, const std::filesystem::path& prefix);

}  // namespace midad
