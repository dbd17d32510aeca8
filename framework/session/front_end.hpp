// The host's utilities that front ends use beside Session: start-up, the console, descriptions, JSON and files.
#pragma once

#include "host/console.hpp"
#include "host/errors.hpp"
#include "host/services.hpp"
#include "host/spelling.hpp"
#include "host/stopwatch.hpp"
#include "pipeline/describe.hpp"
#include "storage/files.hpp"
#include "storage/json_text.hpp"
