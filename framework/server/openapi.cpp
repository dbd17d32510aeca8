#include "server/openapi.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "session/front_end.hpp"

namespace midad {
namespace {

constexpr auto description_template = R"({
  "openapi": "3.1.0",
  "info": {"title": "Midad", "version": "1", "description": "Reads handwriting and print."},
  "security": [{}, {"token": []}],
  "paths": {
    "/v1/read": {"post": {
      "operationId": "read",
      "summary": "Reads images and PDF files. Several pages are streamed as they finish.",
      "parameters": [
        {"name": "pipeline", "in": "query", "schema": {"type": "string", "enum": @PIPELINES@, "default": @DEFAULT@}},
        {"name": "format", "in": "query", "schema": {"type": "string", "enum": @FORMATS@, "default": "jsonl"}},
        {"name": "page", "in": "query", "description": "Reads only this page.",
         "schema": {"type": "integer", "minimum": 1, "maximum": 2147483647}},
        {"name": "existing_text", "in": "query", "description": "For PDF pages that have text.",
         "schema": {"type": "string", "enum": ["replace", "skip"], "default": "replace"}},
        {"name": "pdfa", "in": "query", "description": "Writes PDF output as PDF/A-2b.",
         "schema": {"type": "boolean", "default": false}}],
      "requestBody": {"required": true, "content": {
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {
          "file": {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}}}}}}},
      "responses": {
        "200": {"description": "The result. In jsonl, each line is a Page.", "content": @CONTENT@},
        "400": {"$ref": "#/components/responses/Error", "description": "A parameter or the file is invalid."},
        "401": {"$ref": "#/components/responses/Error", "description": "The token is missing or wrong."},
        "403": {"$ref": "#/components/responses/Error", "description": "Host or Origin is refused."},
        "413": {"$ref": "#/components/responses/Error", "description": "The body or the file is past a limit."},
        "429": {"$ref": "#/components/responses/Error", "description": "The queue is full; retry later."},
        "504": {"$ref": "#/components/responses/Error", "description": "The request exceeded the time limit."},
        "default": {"$ref": "#/components/responses/Error"}}}},
    "/healthz": {"get": {"operationId": "getHealth", "security": [], "responses": {"200": {
      "description": "The pipelines are loaded.",
      "content": {"application/json": {"schema": {"type": "object", "properties": {"status": {"const": "ok"}}}}}}}}},
    "/metrics": {"get": {"operationId": "getMetrics", "responses": {"200": {
      "description": "Prometheus metrics.", "content": {"text/plain": {"schema": {"type": "string"}}}}}}}},
  "components": {
    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    "responses": {"Error": {"description": "The request failed.", "content": {"application/json": {"schema": {
      "type": "object", "required": ["error", "code"], "properties": {
        "error": {"type": "string"}, "code": {"enum": ["bad_input", "limit_exceeded", "cancelled", "internal"]}}}}}}},
    "schemas": {"Page": {"type": "object", "required": ["source", "page"], "properties": {
      "source": {"type": "string"}, "page": {"type": "integer"}, "error": {"type": "string"},
      "text": {"type": "string"}, "confidence": {"type": "number"}, "rejected": {"type": "boolean"},
      "lines": {"type": "array", "items": {"type": "object"}}}}}}})";

}  // namespace

std::string format_openapi(const std::vector<std::string>& pipeline_names, const std::vector<std::string>& format_names,
                           const std::vector<std::string>& media_types) {
  Record content;
  for (const std::string& media_type : media_types) content.set(media_type.substr(0, media_type.find(';')), Record());
  std::string text = description_template;
  // From the end, so that a placeholder inside a name is never replaced.
  boost::replace_first(text, "@CONTENT@", format_json(content));
  boost::replace_first(text, "@FORMATS@", format_json(format_names));
  boost::replace_first(text, "@DEFAULT@", format_json(pipeline_names.front()));
  boost::replace_first(text, "@PIPELINES@", format_json(pipeline_names));
  return text + "\n";
}

}  // namespace midad
