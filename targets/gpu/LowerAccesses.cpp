// Gives distributed kernels the calling convention of the CUDA and HIP drivers, and lowers their
// tile operations.

#include "compiler/TargetPass.h"
#include "targets/gpu/Device.h"
#include "targets/gpu/Instructions.h"
#include "targets/gpu/Passes.h"
#include "targets/llvm/Integers.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numbers>
#include <numeric>

using namespace mlir;

namespace corbel::gpu {

#define GEN_PASS_DEF_LOWERACCESSES
#include "targets/gpu/Passes.h.inc"

namespace {

using tile::laneOf;
using tile::Values;

/// Every buffer starts at a multiple of this, which is the widest access.
constexpr int64_t bufferAlignment = 16;
/// A multiple of all banks, so that a tile's layout alone decides which it uses.
constexpr int64_t localAlignment = 128;

bool isApproximateExp(Operation *op) {
  auto exp = dyn_cast<math::ExpOp>(op);
  return exp && getElementTypeOrSelf(exp.getType()).isF32() &&
         bitEnumContainsAll(exp.getFastmath(), arith::FastMathFlags::afn);
}

/// Some neighbouring lanes of a load or a store.
struct Access {
  template <typename Op>
  Access(Op op, Type type)
      : buffer(op.getBuffer()), indices(op.getIndices()), offset(op.getOffset()),
        element(getElementTypeOrSelf(type)), lane(laneOf(type)), width(widthOf(type)),
        conditions(op.getConditions()) {}

  /// The most lanes that one instruction can take, if the masks are no obstacle.
  int64_t alignedRun() const {
    if (llvm::any_of(indices.getTypes(), llvm::IsaPred<VectorType>) || width == 1 ||
        offset.strideAlong(lane) != 1)
      return 1;
    int64_t widest = std::gcd(width, bufferAlignment / bytesPerElement(element));
    return std::gcd(offset.substitute(lane, 0).divisor(), widest);
  }

  /// The conditions of lanes `first` to `last`: of those two alone, unless some are not linear.
  Index conditionsOf(int64_t first, int64_t last) const {
    Index list;
    for (Expr condition : conditions)
      for (int64_t number = first; number <= last; ++number)
        if (number == first || number == last || !condition.strideAlong(lane))
          list.push_back(condition.substitute(lane, number));
    return tile::simplifyConditions(list);
  }

  bool hasUniformMask() const {
    return llvm::none_of(conditions, [&](Expr condition) { return condition.dependsOn(lane); });
  }

  Value buffer;
  ValueRange indices;
  Expr offset;
  Type element;
  Expr lane;
  int64_t width;
  Index conditions;
};

class KernelLowering {
public:
  KernelLowering(func::FuncOp kernel, const Instructions &instructions)
      : kernel(kernel), instructions(instructions), b(kernel.getLoc(), &kernel.front()) {}

  void run() {
    kernel.walk([&](scf::ForOp loop) { turnIntoCondition(loop); });
    SmallVector<Operation *> lowered;
    kernel.walk([&](Operation *op) {
      if (isa<tile::TileDialect, mlir::gpu::GPUDialect>(op->getDialect()) ||
          isa<arith::IndexCastOp>(op) || isApproximateExp(op))
        lowered.push_back(op);
    });
    unsigned buffers = kernel.getNumArguments();
    addArguments();
    // Numbers that become data are computed in 64 bits, before their indices are gone.
    for (Operation *op : lowered)
      if (auto cast = dyn_cast<arith::IndexCastOp>(op))
        widen(cast);
    for (Operation *op : lowered) {
      b.setInsertionPoint(op);
      TypeSwitch<Operation *>(op)
          .Case<tile::IndexOp, tile::MaskOp, tile::LoadOp, tile::AddressOp, mlir::gpu::ThreadIdOp,
                math::ExpOp>([&](auto value) { value.replaceAllUsesWith(lower(value)); })
          .Case<tile::GridOp, tile::StoreOp, tile::FaultOp>([&](auto effect) { lower(effect); })
          .Case([&](tile::BarrierOp) { instructions.barrier(b); });
    }
    for (Operation *op : llvm::reverse(lowered))
      if (op->use_empty())
        op->erase();
    kernel.front().eraseArguments(0, buffers);
    kernel.setFunctionType(b.getFunctionType(kernel.front().getArgumentTypes(), {}));
    kernel->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  }

private:
  Type pointerType(unsigned space) { return b.getType<LLVM::LLVMPointerType>(space); }

  void addArguments() {
    Block &body = kernel.front();
    auto add = [&](Type type) { return body.addArgument(type, kernel.getLoc()); };
    output = body.getArguments().back();
    for (BlockArgument buffer : llvm::to_vector(body.getArguments()))
      pointers[buffer] = add(pointerType(globalSpace));
    for (Expr symbol : tile::symbolsOf(kernel))
      symbols[symbol] = add(b.getI64Type());
    fault = add(pointerType(globalSpace));

    tile::ScratchLayout layout(kernel);
    if (layout.offsets.empty())
      return;
    b.setInsertionPoint(kernel);
    bool isExternal = instructions.sizesLocalMemoryAtLaunch();
    auto memory = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI8Type(), isExternal ? 0 : layout.bytes), false,
        isExternal ? LLVM::Linkage::External : LLVM::Linkage::Internal,
        (kernel.getName() + "_local").str(), Attribute(), localAlignment, localSpace);
    b.setInsertionPointToStart(&body);
    Value base = LLVM::AddressOfOp::create(b, memory);
    kernel.walk([&](tile::ScratchOp scratch) {
      pointers[scratch] = advance(base, b.getI8Type(), int32_t(layout.offsets[scratch]));
    });
  }

  /// The tile dialect's only condition is a loop of at most one turn.
  void turnIntoCondition(scf::ForOp loop) {
    auto bound = loop.getUpperBound().getDefiningOp<tile::IndexOp>();
    if (!bound || bound.getValue().range().high > 1 || loop.getNumResults() != 0)
      return;
    b.setInsertionPoint(loop);
    auto choice = scf::IfOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, bound, loop.getLowerBound()));
    loop.getInductionVar().replaceAllUsesWith(loop.getLowerBound());
    loop.getBody()->eraseArgument(0);
    choice.getThenRegion().takeBody(loop.getRegion());
    loop.erase();
  }

  Integers integers(IndexRef list, ValueRange indices, int64_t lane = 0) {
    Type type = b.getIntegerType(llvm::any_of(list, hasLargeNumber) ? 64 : 32);
    return {b, type, symbols, indices, lane};
  }

  Value advance(Value pointer, Type element, LLVM::GEPArg count) {
    return LLVM::GEPOp::create(b, pointer.getType(), element, pointer, count);
  }

  Value byLane(Type type, function_ref<Value(int64_t)> element) {
    return vectorOf(b, llvm::map_to_vector(llvm::seq(widthOf(type)), element));
  }

  Value toIndex(Value number) { return arith::IndexCastOp::create(b, b.getIndexType(), number); }

  void widen(arith::IndexCastOp cast) {
    b.setInsertionPoint(cast);
    APInt constant;
    Type to = getElementTypeOrSelf(cast.getType());
    if (!to.isInteger(64))
      return;
    if (matchPattern(cast.getIn(), m_ConstantInt(&constant)))
      return cast.replaceAllUsesWith(
          b.constant(b.getI64IntegerAttr(constant.getSExtValue()), tile::sizesOf(cast)));
    if (auto op = cast.getIn().getDefiningOp<tile::IndexOp>())
      cast.replaceAllUsesWith(byLane(op.getType(), [&](int64_t lane) {
        return Integers(b, to, symbols, op.getIndices(), lane)
            .evaluate(op.getValue().substitute(laneOf(op.getType()), lane));
      }));
  }

  Value lower(mlir::gpu::ThreadIdOp) { return toIndex(instructions.threadId(b)); }

  Value lower(math::ExpOp op) {
    Values elements = elementsOf(b, op.getOperand());
    for (Value &x : elements)
      x = instructions.exp2(b, arith::MulFOp::create(b, x, b.numberLike(std::numbers::log2e, x)));
    return vectorOf(b, elements);
  }

  void lower(tile::GridOp op) {
    Value rest = instructions.workgroupId(b);
    for (size_t axis = op.getNumResults(); axis-- > 0;) {
      Value extent = integers(op.getExtents()[axis], {}).evaluate(op.getExtents()[axis]);
      if (extent.getType() != rest.getType())
        extent = arith::TruncIOp::create(b, rest.getType(), extent);
      op.getResult(axis).replaceAllUsesWith(
          toIndex(axis == 0 ? rest : b.createOrFold<arith::RemUIOp>(rest, extent)));
      rest = b.createOrFold<arith::DivUIOp>(rest, extent);
    }
  }

  Value lower(tile::IndexOp op) {
    return byLane(op.getType(), [&](int64_t lane) {
      Expr value = op.getValue().substitute(laneOf(op.getType()), lane);
      return toIndex(integers(value, op.getIndices(), lane).evaluate(value));
    });
  }

  Value lower(tile::MaskOp op) {
    return byLane(op.getType(), [&](int64_t lane) {
      Index conditions;
      for (Expr condition : op.getConditions())
        conditions.push_back(condition.substitute(laneOf(op.getType()), lane));
      return integers(conditions, op.getIndices(), lane).holds(conditions);
    });
  }

  /// A base and a constant, as an instruction takes them.
  Value address(Value buffer, Expr offset, ValueRange indices, int64_t lane = 0) {
    Integers at = integers(offset, indices, lane);
    Type element = getElementTypeOrSelf(buffer);
    Value base = advance(pointers.at(buffer), element, at.evaluate(offset - offset.offset()));
    return advance(base, element, at.constant(offset.offset()));
  }

  Value lower(tile::AddressOp op) {
    return address(op.getBuffer(), op.getOffset(), op.getIndices());
  }

  using Emit = function_ref<Values()>;

  /// `yes` if lanes `first` to `last` are all wanted, and else `no`.
  Values choose(const Access &access, int64_t first, int64_t last, Emit yes, Emit no) {
    Index conditions = access.conditionsOf(first, last);
    if (conditions.empty() || conditions[0] == -1)
      return conditions.empty() ? yes() : no();
    // Narrow elements leave a branch together, since to take a word apart is to wait for its load.
    bool joins = access.element.getIntOrFloatBitWidth() < 32;
    auto branch = [&](Emit emit) {
      return [this, emit, joins](OpBuilder &inside, Location) {
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToEnd(inside.getInsertionBlock());
        Values elements = emit();
        scf::YieldOp::create(b,
                             joins && !elements.empty() ? Values{vectorOf(b, elements)} : elements);
      };
    };
    Value holds = integers(conditions, access.indices, first).holds(conditions);
    Values results = scf::IfOp::create(b, holds, branch(yes), branch(no)).getResults();
    return joins && !results.empty() ? elementsOf(b, results[0]) : results;
  }

  /// Calls `move` on the widest runs of lanes that alignment and masks allow, and gives the loaded
  /// elements, or `skipped` for each that is not wanted. Only at a tensor's edge do lanes go
  /// singly.
  Values forRuns(const Access &access, Value skipped,
                 function_ref<Values(Value pointer, int64_t first, int64_t width)> move) {
    auto runs = [&](int64_t first, int64_t end, int64_t width) {
      Values elements;
      for (int64_t lane = first; lane < end; lane += width)
        elements.append(move(address(access.buffer, access.offset.substitute(access.lane, lane),
                                     access.indices, lane),
                             lane, width));
      return elements;
    };
    auto skip = [&](int64_t width) { return Values(skipped ? width : 0, skipped); };
    auto singly = [&] {
      Values elements;
      for (int64_t lane = 0; lane < access.width; ++lane)
        elements.append(choose(
            access, lane, lane, [&] { return runs(lane, lane + 1, 1); }, [&] { return skip(1); }));
      return elements;
    };
    int64_t run = access.alignedRun();
    if (run == 1 && !access.hasUniformMask())
      return singly();
    if (llvm::any_of(access.indices.getTypes(), llvm::IsaPred<VectorType>))
      return singly();
    return choose(
        access, 0, access.width - 1, [&] { return runs(0, access.width, run); },
        [&] { return access.hasUniformMask() ? skip(access.width) : singly(); });
  }

  Value lower(tile::LoadOp op) {
    Access access(op, op.getType());
    bool isReadOnly = isa<BlockArgument>(access.buffer) && access.buffer != output;
    auto load = [&](Value pointer, int64_t, int64_t width) {
      Type type = tile::typeOf(width == 1 ? tile::Sizes() : tile::Sizes{width}, access.element);
      return elementsOf(b, LLVM::LoadOp::create(b, type, pointer,
                                                width * bytesPerElement(access.element), false,
                                                false, isReadOnly));
    };
    return vectorOf(b, forRuns(access, b.number(0, access.element, {}), load));
  }

  void lower(tile::StoreOp op) {
    Access access(op, op.getValue().getType());
    Values elements = elementsOf(b, op.getValue());
    forRuns(access, {}, [&](Value pointer, int64_t first, int64_t width) {
      Value value = width == access.width ? op.getValue()
                                          : vectorOf(b, ArrayRef(elements).slice(first, width));
      LLVM::StoreOp::create(b, value, pointer, width * bytesPerElement(access.element));
      return Values();
    });
  }

  void lower(tile::FaultOp op) {
    Value any;
    for (Value one : elementsOf(b, op.getCondition()))
      any = any ? arith::OrIOp::create(b, any, one) : one;
    b.setInsertionPointToStart(scf::IfOp::create(b, any).thenBlock());
    LLVM::StoreOp::create(b, b.constant(op.getCodeAttr(), {}), fault, sizeof(int32_t));
  }

  func::FuncOp kernel;
  const Instructions &instructions;
  tile::Builder b;
  DenseMap<Value, Value> pointers;
  DenseMap<Expr, Value> symbols;
  Value output, fault;
};

struct LowerAccesses : TargetPass<impl::LowerAccessesBase<LowerAccesses>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    const Device *device = deviceOf(target, getOperation());
    if (device && !device->instructions)
      getOperation().emitError("needs a target whose code passes through LLVM");
    if (!device || !device->instructions)
      return signalPassFailure();
    for (auto kernel : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      KernelLowering(kernel, *device->instructions).run();
  }
};

} // namespace
} // namespace corbel::gpu
