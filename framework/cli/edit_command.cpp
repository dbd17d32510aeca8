#include <ranges>

#include "cli/commands.hpp"
#include "server/edit_routes.hpp"
#include "session/front_end.hpp"

namespace midad {

int run_edit_command(const Registry& registry, RunContext& context, const Arguments& arguments) {
  HttpOptions options = arguments.http;
  options.max_body_bytes = max_edit_request_bytes;
  // The port is bound first, so that a failure there leaves the directory unchanged.
  std::optional<Editor> editor;
  HttpServer server(options, [&](const HttpRequest& request, HttpResponse& response) {
    handle_edit_request(editor.value(), request, response);
  });
  editor.emplace(registry, EditorOptions{.directory = arguments.inputs.front(),
                                         .pipeline = arguments.pipeline.empty() ? "auto" : arguments.pipeline,
                                         .settings = arguments.settings,
                                         .layout_format = arguments.layout_format,
                                         .thread_count = context.get_thread_count()});
  const std::string encoded_token = options.token | std::views::split('+') |
                                    std::views::join_with(std::string_view("%2B")) | std::ranges::to<std::string>();
  write_file({}, server.get_url() + (options.token.empty() ? "" : "?token=" + encoded_token) + "\n");
  context.log("Open this address in a browser. Changes are saved as you make them, and Ctrl-C stops the server.");
  server.serve();
  return 0;
}

}  // namespace midad
