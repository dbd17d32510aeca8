#include "pdf/objects/operations.hpp"

namespace midad {
namespace {

struct OperationParser : PdfObject::ParserCallbacks {
  std::function<void(const Operation&)> visit;
  Operation operation;

  void handleObject(PdfObject object, size_t offset, size_t length) override {
    if (operation.operands.empty()) operation.begin = offset;
    if (!object.isOperator()) return operation.operands.push_back(object);
    operation.name = object.getOperatorValue();
    operation.end = offset + length;
    visit(operation);
    operation.operands.clear();
  }
  void handleEOF() override {}
};

}  // namespace

void for_each_operation(PdfObject owner, const std::function<void(const Operation&)>& visit) {
  OperationParser parser;
  parser.visit = visit;
  owner.isStream() ? owner.parseAsContents(&parser) : owner.parsePageContents(&parser);
}

}  // namespace midad
