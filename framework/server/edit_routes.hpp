// The HTTP interface of the correction page. It is private to that page; docs/editing.md describes the behaviour.
#pragma once

#include "server/http_server.hpp"
#include "session/editing/editor.hpp"

namespace midad {

inline constexpr size_t max_edit_request_bytes = size_t{8} << 20;

void handle_edit_request(Editor& editor, const HttpRequest& request, HttpResponse& response);

}  // namespace midad
