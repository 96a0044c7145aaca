// The narrow-floats pass: gives tensors the types that Choices.h picks. Most operations may mix
// types, so few casts are needed, and nothing is rounded that is not stored.

#include "compiler/Passes.h"
#include "compiler/precision/Choices.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Precision.h"
#include "dialects/graph/Views.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_NARROWFLOATS
#include "compiler/Passes.h.inc"

namespace {

class Narrower {
public:
  Narrower(Block &block, Estimates &estimates, Type half)
      : block(block), estimates(estimates), choices(block, estimates), half(half),
        single(Float32Type::get(half.getContext())) {}

  void run() {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
      if (op->getNumResults() != 1 || !estimates.isConstant(op->getResult(0)))
        rewrite(op);
  }

private:
  void rewrite(Operation *op) {
    auto map = dyn_cast<MapOp>(op);
    bool isSingle = op->getNumResults() == 1 && elementTypeOf(op->getResult(0)) == single;
    if (!isSingle || isStep(op)) {
      if (!map || map.getKind() == MapKind::Bitcast)
        convert(op->getOpOperands(), single);
      return;
    }
    Value result = op->getResult(0);
    result.setType(typeOf(result).with(resultTypeOf(op)));
    // These have their source's type, and would be stored in both.
    if (isa<SoftmaxOp, NormalizeOp>(op) && elementTypeOf(result) == single &&
        choices.narrows(result) && choices.isFactor(result)) {
      Value rounded = narrow(result);
      result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
      result = rounded;
    }
    if (elementTypeOf(result) == half)
      narrowed.insert(result);
  }

  /// Converts the operands that have to be of one type, and gives the type that the result can
  /// have.
  Type resultTypeOf(Operation *op) {
    Value result = op->getResult(0);
    Type chosen = choices.narrows(result) ? half : single;
    auto all = [&](MutableArrayRef<OpOperand> operands, Type type) {
      convert(operands, type);
      return type;
    };
    auto likeSource = [&] { return elementTypeOf(op->getOperand(0)); };
    MutableArrayRef<OpOperand> operands = op->getOpOperands();
    return TypeSwitch<Operation *, Type>(op)
        .Case([&](MapOp map) {
          return llvm::is_contained({MapKind::Cast, MapKind::Bitcast}, map.getKind()) ? single
                                                                                      : chosen;
        })
        .Case<MatMulOp, ConvOp, AttentionOp>([&](auto) {
          bool narrows = choices.narrowsOperands(op);
          convert(factorsOf(op), narrows ? half : single);
          // A checkpoint's weights come in the type that it stores.
          if (Value rhs = op->getOperand(1); narrows && elementTypeOf(rhs) != half)
            op->setOperand(1, narrow(rhs));
          return narrows ? chosen : single;
        })
        .Case<ReduceOp, WindowOp>([&](auto) { return likeSource() == half ? chosen : single; })
        .Case<ViewOp, PackOp, SoftmaxOp, NormalizeOp>([&](auto) { return likeSource(); })
        .Case([&](GatherOp) {
          return choices.narrowsOperands(op) ? all(operands.take_front(), half) : likeSource();
        })
        .Case([&](PadOp pad) {
          Type type = all(operands, estimates.of(result).fitsHalves() ? likeSource() : single);
          pad.setFillAttr(numberOf(type, cast<FloatAttr>(pad.getFill()).getValueAsDouble()));
          return type;
        })
        .Case([&](ConcatOp) { return all(operands, chosen); })
        .Case([&](ScatterOp scatter) {
          return all(operands, scatter.getCombiner() ? single : chosen);
        })
        .Default([&](Operation *) { return all(operands, single); });
  }

  /// Leaves alone the operands that were not f32 in the model.
  void convert(MutableArrayRef<OpOperand> operands, Type to) {
    for (OpOperand &operand : operands) {
      Value x = operand.get();
      if (to == half && elementTypeOf(x) == single) {
        operand.set(narrow(x));
      } else if (to == single && narrowed.contains(x)) {
        OpBuilder b(operand.getOwner());
        operand.set(graph::castTo(b, x.getLoc(), x, single));
      }
    }
  }

  /// Casts ahead of views, so that all who view one tensor share a copy. Only a part of an
  /// activation is cast by itself.
  Value narrow(Value x) {
    if (Value copy = copies.lookup(x))
      return copy;
    OpBuilder b(x.getContext());
    b.setInsertionPointAfterValue(x);
    auto through = x.getDefiningOp<ViewOp>();
    Value copy;
    if (auto splat = x.getDefiningOp<SplatOp>())
      copy = SplatOp::create(b, x.getLoc(), typeOf(x).with(half),
                             numberOf(half, *simplify::floatSplatOf(splat)));
    else if (through &&
             (estimates.isConstant(x) || isLessEqual(typeOf(through.getSource()).getNumElements(),
                                                     typeOf(x).getNumElements()) != Answer::No))
      copy = view(b, x.getLoc(), narrow(through.getSource()), shapeOf(x), through.getMap());
    else
      copy = graph::castTo(b, x.getLoc(), x, half);
    return copies[x] = copy;
  }

  Block &block;
  Estimates &estimates;
  Choices choices;
  Type half, single;
  /// The tensors that stand for f32 ones of the model, and the 16-bit copies of those that remain.
  DenseSet<Value> narrowed;
  DenseMap<Value, Value> copies;
};

struct NarrowFloats : impl::NarrowFloatsBase<NarrowFloats> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Builder b(module);
    if (precision == "tf32")
      return module->setAttr(tf32Attribute, b.getUnitAttr());
    if (precision != "fp16" && precision != "bf16") {
      module.emitError("the precision must be tf32, bf16 or fp16");
      return signalPassFailure();
    }
    Estimates estimates(module);
    for (auto function : module.getOps<func::FuncOp>())
      Narrower(function.front(), estimates, precision == "fp16" ? b.getF16Type() : b.getBF16Type())
          .run();
    simplify::eraseUnused(module);
  }
};

} // namespace
} // namespace corbel
