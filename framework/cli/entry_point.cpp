#include "cli/command_line.hpp"

int main(int argc, char** argv) { return midad::run_program(argc, argv, {}); }
