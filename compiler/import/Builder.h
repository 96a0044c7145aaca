// Appends operations to the model's function, and keeps track of what is known about them.

#pragma once

#include "compiler/import/Guesses.h"
#include "compiler/import/KnownValues.h"
#include "compiler/import/Tensor.h"

#include "llvm/ADT/StringSet.h"

namespace corbel::importer {

/// A loop's body is built more than once. This keeps nested loops from multiplying that cost.
struct LoopHistory {
  /// A carried tensor's position, and one of its axes.
  using Axis = std::pair<size_t, size_t>;

  bool isInLoop = false;
  int64_t nodesBuilt = 0;
  /// The most copies that unrolling may make of the current node.
  int64_t copies = 1;
  /// The sizes that have been seen to change, by the loop's node.
  llvm::DenseMap<mlir::Location, llvm::DenseSet<Axis>> changing;
};

class Builder : public mlir::OpBuilder {
public:
  Builder(mlir::Block *block, Guesses &guesses)
      : OpBuilder(OpBuilder::atBlockEnd(block)), location(getUnknownLoc()), guesses(guesses),
        main(block) {}

  /// The place and the description of the node that is being built.
  mlir::Location location;
  std::string subject;
  KnownValues known;
  Guesses &guesses;
  LoopHistory loops;
  /// Whether the model is built to generate text, with a cache that the runtime keeps.
  bool isDecoder = false;
  /// The body of the model's function, whatever the insertion point is.
  mlir::Block *const main;
  /// The bodies that are being built, from the outermost in.
  llvm::SmallVector<mlir::Block *> openBodies;

  /// The outermost block that can use all of `tensors`.
  mlir::Block *homeOf(llvm::ArrayRef<Tensor> tensors) const;

  template <typename Op, typename... Arguments> Tensor make(Arguments &&...arguments) {
    return {*this, createOrFold<Op>(location, std::forward<Arguments>(arguments)...)};
  }

  Tensor constant(HostTensor tensor);
  /// A constant of `values`, which are of the C++ type that stores `type`.
  template <typename T> Tensor constant(llvm::ArrayRef<T> values, ShapeRef shape, mlir::Type type) {
    auto copy = std::make_shared<std::vector<T>>(values.vec());
    return constant({graph::TensorType::get(shape, type),
                     {reinterpret_cast<const char *>(copy->data()), values.size() * sizeof(T)},
                     copy});
  }
  Tensor splat(double value, mlir::Type type, ShapeRef shape = {});
  /// int64 elements that are a function of `identityMap(shape)`.
  Tensor iota(Expr value, ShapeRef shape = {});
  /// int64 elements, in row-major order.
  Tensor integers(IndexRef elements, ShapeRef shape);

  Tensor strings(llvm::ArrayRef<llvm::StringRef> texts, ShapeRef shape);
  /// Every string that `strings` has been given, in the order of their numbers.
  llvm::SmallVector<mlir::Attribute> stringTable() const {
    return llvm::to_vector(stringNumbers.keys());
  }

  /// A symbol that nothing has mentioned or bound yet.
  Expr freshSymbol(llvm::StringRef hint, Interval range = Expr::anySize);
  /// Keeps `freshSymbol` off a name.
  void reserveSymbol(llvm::StringRef name) { symbolNames.insert(name); }
  /// Counts the fresh symbols, so that `isNewer` can tell those made from now on.
  size_t symbolCount() const { return freshSymbols.size(); }
  /// Whether `e` mentions a symbol other than the first `count` fresh ones and the inputs'.
  bool isNewer(Expr e, size_t count) const;

  /// The elements of a small integer tensor of a fixed shape, which must be within `range`. Those
  /// that depend on data become symbols, which the run binds here. `role` names it in errors.
  Index read(Tensor tensor, Interval range, llvm::StringRef role);

  /// Calls a function of the runtime, which binds the results' sizes that are fresh symbols.
  llvm::SmallVector<Tensor> host(llvm::StringRef function, llvm::ArrayRef<Tensor> inputs,
                                 llvm::ArrayRef<mlir::Type> resultTypes, IntegersRef integers = {},
                                 llvm::ArrayRef<llvm::StringRef> texts = {});
  /// Says that an operation binds these of the fresh symbols.
  void markBound(IndexRef symbols);
  llvm::SmallVector<Tensor> tensorsOf(mlir::ValueRange values);

  /// The element of a constant that has exactly one; null for any other tensor.
  mlir::TypedAttr asNumber(Tensor tensor);

  /// `tensor` made straight from its elements, if they are known integers, so that what computed
  /// them is no longer used.
  Tensor fold(Tensor tensor);

  /// Makes sure that `value` is not negative: now if that can be decided, and else at run time.
  template <typename... Arguments>
  void require(Expr value, const char *format, const Arguments &...arguments) {
    if (!known.isNonNegative(value))
      addRequirement(value, llvm::formatv(format, arguments...));
  }

  /// Makes sure that two sizes are equal, and returns the simpler.
  template <typename... Arguments>
  Expr unify(Expr a, Expr b, const char *format, const Arguments &...arguments) {
    require(a - b, format, arguments...);
    require(b - a, format, arguments...);
    return b.complexity() < a.complexity() ? b : a;
  }

private:
  void addRequirement(Expr value, const std::string &cause);

  llvm::MapVector<mlir::Attribute, int32_t> stringNumbers;
  llvm::StringSet<> symbolNames;
  /// Each one's place in the order in which they were made.
  llvm::DenseMap<Expr, size_t> freshSymbols;
  llvm::DenseSet<Expr> unboundSymbols;
};

} // namespace corbel::importer
