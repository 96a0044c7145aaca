// A function under construction, for tests that build graphs and evaluate them.

#pragma once

#include "compiler/constants/Evaluate.h"
#include "dialects/graph/Views.h"
#include "test/dialects/symbolic/Random.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <gtest/gtest.h>

namespace corbel::test {

class GraphFixture : public testing::Test {
protected:
  GraphFixture() {
    context.loadDialect<graph::GraphDialect, mlir::func::FuncDialect>();
    startFunction();
  }

  void startFunction() {
    function = mlir::func::FuncOp::create(location, "main", builder.getFunctionType({}, {}));
    module = mlir::ModuleOp::create(location);
    module->push_back(function);
    builder.setInsertionPointToStart(function.addEntryBlock());
  }

  template <typename Op, typename... Arguments> mlir::Value make(const Arguments &...arguments) {
    return Op::create(builder, location, arguments...);
  }

  /// Stores `values` one byte off their alignment, as a model file may.
  template <typename T>
  mlir::Value constant(mlir::Type element, ShapeRef shape, const std::vector<T> &values) {
    auto storage = std::make_shared<std::string>(" ");
    storage->append(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T));
    llvm::ArrayRef<char> bytes(storage->data() + 1, storage->size() - 1);
    return createConstant(builder, location,
                          {graph::TensorType::get(shape, element), bytes, storage});
  }

  mlir::Value cast(mlir::Value x, mlir::Type element) {
    return make<graph::MapOp>(graph::typeOf(x).with(element), graph::MapKind::Cast, x);
  }
  mlir::Value map(graph::MapKind kind, mlir::ValueRange inputs) {
    return make<graph::MapOp>(kind, inputs);
  }

  static std::vector<double> valuesOf(mlir::Value tensor) {
    HostTensor host = evaluate(tensor).value();
    std::vector<double> values(host.size());
    for (auto [i, value] : llvm::enumerate(values))
      value = host.floatAt(int64_t(i));
    return values;
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OpBuilder builder{&context};
  mlir::Location location = builder.getUnknownLoc();
  mlir::Type f32 = builder.getF32Type(), i64 = builder.getI64Type();
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  Random random;
};

} // namespace corbel::test
