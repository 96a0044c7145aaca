// Prints distributed kernels as OpenCL C 1.2.

#include "targets/opencl/KernelPrinter.h"

#include "dialects/tile/Builder.h"
#include "targets/gpu/Device.h"
#include "targets/opencl/Expressions.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Support/IndentedOstream.h"
#include "llvm/ADT/ScopedHashTable.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;
using llvm::formatv;

namespace corbel::opencl {
namespace {

using Kind = Atom::Kind;
using tile::laneOf;

/// Where an expression is printed: its operation's indices, and which lane of them.
struct Context {
  ValueRange indices;
  Expr lane = 0;
  int64_t number = 0;
  /// Addresses and bounds fit in an int, as the runtime checks. Data may not.
  bool isLong = false;
};

class KernelPrinter {
public:
  KernelPrinter(raw_ostream &os, func::FuncOp kernel) : os(os), kernel(kernel) {}

  LogicalResult print(int64_t threads) {
    SmallVector<std::string> parameters;
    for (BlockArgument buffer : kernel.getArguments())
      parameters.push_back(
          formatv("__global uchar *base{0}, ulong offset{0}", buffer.getArgNumber()));
    for (auto [position, symbol] : llvm::enumerate(tile::symbolsOf(kernel)))
      parameters.push_back("int " + (symbols[symbol] = formatv("size{0}", position)));
    parameters.emplace_back("__global int *fault, ulong faultOffset");
    os << formatv(
        "\n__attribute__((reqd_work_group_size({0}, 1, 1)))\n__kernel void {1}(\n    {2}) {{\n",
        threads, kernel.getName(), llvm::join(parameters, ",\n    "));
    os.indent();
    for (BlockArgument buffer : kernel.getArguments()) {
      unsigned number = buffer.getArgNumber();
      names[buffer] =
          number + 1 == kernel.getNumArguments() ? "out" : formatv("in{0}", number).str();
      os << formatv("{0} *{3}{1} = ({0} *)(base{2} + offset{2});\n",
                    pointee(buffer, getElementTypeOrSelf(buffer)), names[buffer], number,
                    sharesOutput() ? "" : "restrict ");
    }
    printBlock(kernel.front());
    os.unindent() << "}\n";
    return success(isComplete);
  }

private:
  using Shared = llvm::ScopedHashTable<StringRef, StringRef>;

  /// Whether a thread may read what another has written to the output.
  bool sharesOutput() {
    return llvm::any_of(kernel.getArguments().back().getUsers(), llvm::IsaPred<tile::LoadOp>);
  }

  std::string pointee(Value buffer, Type type) {
    auto argument = dyn_cast<BlockArgument>(buffer);
    if (!argument)
      return "__local " + typeName(type);
    return (argument.getArgNumber() + 1 == kernel.getNumArguments() ? "__global "
                                                                    : "__global const ") +
           typeName(type);
  }

  std::string fresh(StringRef prefix) { return (prefix + Twine(counts[prefix]++)).str(); }

  std::string declare(StringRef type, StringRef prefix, StringRef value) {
    std::string name = fresh(prefix);
    os << formatv("{0} {1} = {2};\n", type, name, value);
    return name;
  }

  void define(Value value, const std::string &text) {
    names[value] = declare("const " + typeName(value.getType()), "v", text);
  }

  //===--------------------------------------------------------------------===//
  // Symbolic expressions
  //===--------------------------------------------------------------------===//

  std::string integer(Expr e, Context context) {
    e = e.substitute(context.lane, context.number);
    context.isLong |= gpu::hasLargeNumber(e);
    std::string text;
    auto append = [&](const Term &term) {
      SmallVector<std::string> factors;
      if (uint64_t size = llvm::AbsoluteValue(term.coefficient); size != 1 || term.factors.empty())
        factors.push_back(std::to_string(size) + (context.isLong ? "l" : ""));
      for (const Atom *atom : term.factors)
        factors.push_back(integer(*atom, context));
      if (!text.empty())
        text += term.coefficient < 0 ? " - " : " + ";
      else if (term.coefficient < 0)
        text += "-";
      text += llvm::join(factors, " * ");
    };
    llvm::for_each(e.terms(), append);
    if (e.offset() != 0 || text.empty())
      append({e.offset(), {}});
    return text;
  }

  std::string integer(const Atom &atom, const Context &context) {
    std::string cast = context.isLong ? "(long)" : "";
    if (atom.kind == Kind::Symbol)
      return cast + symbols.at(Expr::of(&atom));
    if (atom.kind == Kind::Index) {
      Value index = context.indices[atom.number];
      return cast + names.at(index) +
             (isa<VectorType>(index.getType()) ? swizzle(context.number) : "");
    }
    return named(operation(atom, context), context);
  }

  /// Computes an integer once in each block: addresses share most of their parts.
  std::string named(const std::string &value, const Context &context) {
    if (!StringRef(value).contains(' '))
      return value;
    StringRef text = strings.save(value);
    if (!shared.count(text))
      shared.insert(text,
                    strings.save(declare(context.isLong ? "const long" : "const int", "n", text)));
    return shared.lookup(text).str();
  }

  std::string operation(const Atom &atom, const Context &context) {
    std::string x = integer(atom.lhs, context), y = integer(atom.rhs, context);
    if (atom.kind == Kind::Broadcast)
      return formatv("{0} == 1 ? {1} : {0}", x, y);
    if (atom.kind == Kind::Min || atom.kind == Kind::Max)
      return formatv("{0} {2} {1} ? {0} : {1}", x, y, atom.kind == Kind::Min ? "<" : ">");
    bool wantsQuotient = atom.kind == Kind::FloorDiv;
    auto grouped = [](const std::string &text) {
      return StringRef(text).contains(' ') ? "(" + text + ")" : text;
    };
    if (isNonNegative(atom.lhs) && isNonNegative(atom.rhs - 1))
      return formatv("{0} {2} {1}", grouped(x), grouped(y), wantsQuotient ? "/" : "%");
    std::string quotient =
        formatv("floor_divide{0}({1}, {2})", context.isLong ? "_long" : "", x, y);
    return wantsQuotient ? quotient : formatv("{0} - {1} * {2}", x, grouped(y), quotient).str();
  }

  std::string holds(IndexRef conditions, const Context &context) {
    SmallVector<std::string> tests;
    for (Expr condition : conditions) {
      condition = condition.substitute(context.lane, context.number);
      if (isNonNegative(condition))
        continue;
      // What is added goes on the left, and what is subtracted on the right.
      Expr less = std::max<int64_t>(-condition.offset(), 0);
      for (const Term &term : condition.terms())
        if (term.coefficient < 0)
          less = less - Expr::of(term);
      std::string left = integer(condition + less, context);
      tests.push_back(left + " >= " + integer(less, context));
    }
    return tests.empty() ? "1" : llvm::join(tests, " && ");
  }

  /// A value of `type`, written out lane by lane.
  static std::string byLane(Type type, ValueRange indices,
                            function_ref<std::string(Context)> element) {
    SmallVector<std::string> lanes;
    for (int64_t number = 0; number < widthOf(type); ++number)
      lanes.push_back(element({indices, laneOf(type), number}));
    return lanes.size() == 1 ? lanes[0]
                             : formatv("({0})({1})", typeName(type), llvm::join(lanes, ", ")).str();
  }

  //===--------------------------------------------------------------------===//
  // Operations
  //===--------------------------------------------------------------------===//

  void printBlock(Block &block) {
    Shared::ScopeTy scope(shared);
    for (Operation &op : block.without_terminator())
      TypeSwitch<Operation *>(&op)
          .Case<tile::GridOp, tile::ScratchOp, tile::IndexOp, tile::MaskOp, tile::LoadOp,
                tile::StoreOp, tile::FaultOp, scf::ForOp>([&](auto known) { printOp(known); })
          .Case([&](tile::BarrierOp) {
            os << formatv("barrier(CLK_LOCAL_MEM_FENCE{0});\n",
                          sharesOutput() ? " | CLK_GLOBAL_MEM_FENCE" : "");
          })
          .Case([&](mlir::gpu::ThreadIdOp id) {
            os << "const int " << (names[id] = "thread") << " = get_local_id(0);\n";
          })
          .Case([&](arith::ConstantOp constant) { names[constant] = literal(constant.getValue()); })
          .Default([&](Operation *other) { printElementwise(other); });
  }

  void printElementwise(Operation *op) {
    auto operands = llvm::map_to_vector(op->getOperands(),
                                        [&](Value operand) { return names.lookup(operand); });
    if (std::optional<std::string> text = expression(op, operands))
      return define(op->getResult(0), *text);
    op->emitOpError("has no form in OpenCL C");
    isComplete = false;
  }

  void printOp(tile::GridOp op) {
    std::string rest = declare("const int", "item", "get_group_id(0)");
    for (size_t axis = op.getNumResults(); axis-- > 0;) {
      if (op.getExtents()[axis] == 1)
        continue;
      std::string extent = integer(op.getExtents()[axis], {});
      if (!op.getExtents()[axis].isConstant())
        extent = declare("const int", "n", extent);
      names[op.getResult(axis)] =
          declare("const int", "g", formatv("{0} % {1}", rest, extent).str());
      rest += " / " + extent;
    }
  }

  void printOp(tile::ScratchOp op) {
    os << formatv("__local {0} {1}[{2}] __attribute__((aligned(64)));\n",
                  typeName(op.getType().getElementType()), names[op] = fresh("shared"),
                  op.getType().getNumElements());
  }

  void printOp(tile::IndexOp op) {
    bool isData = llvm::any_of(op->getUsers(), llvm::IsaPred<arith::IndexCastOp>);
    Type type = op.getType();
    if (isData)
      type = tile::typeOf(tile::sizesOf(op), IntegerType::get(op.getContext(), 64));
    std::string text = byLane(type, op.getIndices(), [&](Context context) {
      context.isLong = isData;
      return integer(op.getValue(), context);
    });
    // A scalar stays signed, since it may bound a loop as well.
    names[op] =
        declare("const " + (isData && !isa<VectorType>(type) ? "long" : typeName(type)), "n", text);
  }

  void printOp(tile::MaskOp op) {
    define(op, byLane(op.getType(), op.getIndices(), [&](const Context &context) {
             std::string test = holds(op.getConditions(), context);
             return context.lane == 0 ? test : "-(" + test + ")";
           }));
  }

  /// Whether one vector access does it.
  template <typename Op> static bool isWhole(Op op, Type type) {
    Expr lane = laneOf(type);
    return lane != 0 && op.getOffset().strideAlong(lane) == 1 &&
           llvm::none_of(op.getIndices().getTypes(), llvm::IsaPred<VectorType>) &&
           llvm::none_of(op.getConditions(),
                         [&](Expr condition) { return condition.dependsOn(lane); });
  }

  /// The vector as an lvalue if it is aligned, which a device needs for a wide access.
  template <typename Op> std::optional<std::string> alignedVector(Op op, Type type) {
    Expr first = op.getOffset().substitute(laneOf(type), 0);
    if (first.divisor() % widthOf(type) != 0)
      return std::nullopt;
    return formatv("*({0} *)&{1}", pointee(op.getBuffer(), type),
                   element(op, {op.getIndices(), laneOf(type)}));
  }

  template <typename Op> std::string element(Op op, const Context &context) {
    // A base and a constant, as a load instruction takes them.
    Expr whole = op.getOffset().substitute(context.lane, context.number);
    int64_t step = whole.isConstant() ? 0 : whole.offset();
    std::string offset = named(integer(whole - step, context), context);
    if (step != 0)
      offset += (step < 0 ? " - " : " + ") + std::to_string(std::abs(step));
    return names.at(op.getBuffer()) + "[" + offset + "]";
  }

  void printOp(tile::LoadOp op) {
    Type type = op.getType();
    auto guarded = [&](const std::string &access, Type result, const Context &context) {
      std::string test = holds(op.getConditions(), context);
      return test == "1" ? access
                         : formatv("{0} ? {1} : ({2})(0)", test, access, typeName(result)).str();
    };
    if (!isWhole(op, type))
      return define(op, byLane(type, op.getIndices(), [&](const Context &context) {
                      return guarded(element(op, context), getElementTypeOrSelf(type), context);
                    }));
    Context context{op.getIndices(), laneOf(type)};
    std::optional<std::string> aligned = alignedVector(op, type);
    define(op, guarded(aligned ? *aligned
                               : formatv("vload{0}(0, &{1})", widthOf(type), element(op, context)),
                       type, context));
  }

  void printOp(tile::StoreOp op) {
    Type type = op.getValue().getType();
    std::string value = names.at(op.getValue());
    auto guarded = [&](const std::string &statement, const Context &context) {
      std::string test = holds(op.getConditions(), context);
      os << (test == "1" ? "" : "if (" + test + ") ") << statement << ";\n";
    };
    Context context{op.getIndices(), laneOf(type)};
    if (isWhole(op, type)) {
      std::optional<std::string> aligned = alignedVector(op, type);
      return guarded(
          aligned ? *aligned + " = " + value
                  : formatv("vstore{0}({1}, 0, &{2})", widthOf(type), value, element(op, context)),
          context);
    }
    for (; context.number < widthOf(type); ++context.number)
      guarded(element(op, context) + " = " + value +
                  (context.lane == 0 ? "" : swizzle(context.number)),
              context);
  }

  void printOp(tile::FaultOp op) {
    std::string condition = names.at(op.getCondition());
    os << formatv("if ({0}) atomic_xchg(fault + faultOffset / sizeof(int), {1});\n",
                  isa<VectorType>(op.getCondition().getType()) ? "any(" + condition + ")"
                                                               : condition,
                  op.getCode());
  }

  void printOp(scf::ForOp op) {
    for (auto [initial, carried, result] :
         llvm::zip(op.getInitArgs(), op.getRegionIterArgs(), op.getResults())) {
      std::string name = declare(typeName(result.getType()), "sum", names.at(initial));
      names[carried] = name;
      names[result] = name;
    }
    std::string counter = names[op.getInductionVar()] = fresh("i");
    os << formatv("for (int {0} = 0; {0} < {1}; ++{0}) {{\n", counter,
                  names.at(op.getUpperBound()));
    os.indent();
    printBlock(*op.getBody());
    // All change at once, so one that another takes over is copied first.
    auto nextNames = llvm::map_to_vector(op.getYieldedValues(), [&](Value next) {
      return llvm::is_contained(op.getRegionIterArgs(), next)
                 ? declare("const " + typeName(next.getType()), "v", names.at(next))
                 : names.at(next);
    });
    for (auto [carried, next] : llvm::zip(op.getRegionIterArgs(), nextNames))
      os << names.at(carried) << " = " << next << ";\n";
    os.unindent() << "}\n";
  }

  raw_indented_ostream os;
  func::FuncOp kernel;
  DenseMap<Value, std::string> names;
  DenseMap<Expr, std::string> symbols;
  llvm::StringMap<int> counts;
  llvm::BumpPtrAllocator allocator;
  llvm::UniqueStringSaver strings{allocator};
  /// The name of each integer operation in scope, by its text.
  Shared shared;
  bool isComplete = true;
};

} // namespace

void printPrelude(raw_ostream &os, bool usesDoubles) {
  os << "// Generated by Corbel.\n";
  if (usesDoubles)
    os << "\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  // The address of a masked access into an empty tensor divides by zero, and is not used.
  for (auto [type, suffix] : {std::pair{"int", ""}, {"long", "_long"}})
    os << formatv(R"(
{0} floor_divide{1}({0} a, {0} b) {{
  b += b == 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
)",
                  type, suffix);
}

LogicalResult printKernel(raw_ostream &os, func::FuncOp kernel, int64_t threads) {
  return KernelPrinter(os, kernel).print(threads);
}

} // namespace corbel::opencl
