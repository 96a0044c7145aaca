// Gives kernels the calling convention of runtime/drivers/cpu/KernelABI.h, and lowers their tile
// operations, which are on scalars and 1-D vectors by now.

#include "targets/cpu/Passes.h"
#include "targets/llvm/Integers.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::cpu {

#define GEN_PASS_DEF_LOWERACCESSES
#include "targets/cpu/Passes.h.inc"

namespace {

/// The fields of CorbelKernelArguments, all of which have 8 bytes.
enum Field : uint8_t { buffersField, sizesField, faultField, resumesField };

/// The widest vector: 16 lanes of 8 bytes.
constexpr int64_t maxVectorBytes = 128;
/// Up to this stride, loading the gaps too and dropping them beats loading lane by lane.
constexpr int64_t maxShuffledStride = 4;
constexpr llvm::StringLiteral zerosName = "corbel.zeros";

/// A load or a store.
struct Access {
  template <typename Op>
  Access(Op op, Type type)
      : buffer(op.getBuffer()), indices(op.getIndices()), offset(op.getOffset()), type(type),
        lane(tile::laneOf(type)), conditions(op.getConditions()) {}

  /// The distance between neighbouring lanes, if there is one.
  std::optional<Expr> stride() const {
    bool isGathered = llvm::any_of(indices.getTypes(), llvm::IsaPred<VectorType>);
    return isa<VectorType>(type) && !isGathered ? offset.strideAlong(lane) : std::nullopt;
  }
  bool isContiguous() const { return stride() == 1; }

  Value buffer;
  ValueRange indices;
  Expr offset;
  Type type;
  Expr lane;
  Index conditions;
};

class KernelLowering {
public:
  KernelLowering(func::FuncOp kernel, func::FuncOp entry)
      : kernel(kernel), entry(entry), b(kernel.getLoc(), entry.addEntryBlock()),
        pointerType(LLVM::LLVMPointerType::get(b.getContext())) {}

  void run() {
    readArguments();
    auto items =
        scf::ForOp::create(b, entry.getArgument(1), entry.getArgument(2), integers({}).constant(1));
    func::ReturnOp::create(b);
    Block &body = kernel.front();
    items.getBody()->getOperations().splice(items.getBody()->begin(), body.getOperations(),
                                            body.begin(), body.getTerminator()->getIterator());
    item = items.getInductionVar();

    SmallVector<Operation *> lowered;
    items.walk([&](Operation *op) {
      if (isa<tile::TileDialect>(op->getDialect()))
        lowered.push_back(op);
    });
    for (Operation *op : lowered) {
      b.setInsertionPoint(op);
      TypeSwitch<Operation *>(op)
          .Case<tile::FollowsOp, tile::IndexOp, tile::MaskOp, tile::LoadOp>(
              [&](auto value) { value.replaceAllUsesWith(lower(value)); })
          .Case<tile::GridOp, tile::StoreOp, tile::PrefetchOp, tile::FaultOp>(
              [&](auto effect) { lower(effect); });
    }
    for (Operation *op : llvm::reverse(lowered))
      op->erase();
  }

private:
  Integers integers(ValueRange indices, int64_t lane = 0) {
    return {b, b.getI64Type(), symbols, indices, lane};
  }

  Value advance(Value pointer, Type element, LLVM::GEPArg count) {
    return LLVM::GEPOp::create(b, pointerType, element, pointer, count);
  }

  void readArguments() {
    auto read = [&](Value array, Type element, size_t position) -> Value {
      return LLVM::LoadOp::create(b, element, advance(array, element, int32_t(position)));
    };
    Value arguments = entry.getArgument(0);
    Value table = read(arguments, pointerType, buffersField),
          sizes = read(arguments, pointerType, sizesField);
    fault = read(arguments, pointerType, faultField);
    for (BlockArgument buffer : kernel.getArguments())
      pointers[buffer] = read(table, pointerType, buffer.getArgNumber());
    for (auto [position, symbol] : llvm::enumerate(tile::symbolsOf(kernel)))
      symbols[symbol] = read(sizes, b.getI64Type(), position);
    tile::ScratchLayout layout(kernel);
    kernel.walk([&](tile::ScratchOp scratch) {
      pointers[scratch] =
          advance(entry.getArgument(3), b.getI8Type(), int32_t(layout.offsets[scratch]));
    });
    zeros = LLVM::AddressOfOp::create(b, pointerType, zerosName);
    sink = LLVM::AllocaOp::create(b, pointerType, b.getI8Type(),
                                  integers({}).constant(maxVectorBytes), 16);
  }

  void lower(tile::GridOp op) {
    Value rest = item;
    for (size_t axis = op.getNumResults(); axis-- > 0;) {
      Value extent = integers({}).evaluate(op.getExtents()[axis]);
      Value coordinate = axis == 0 ? rest : b.createOrFold<arith::RemUIOp>(rest, extent);
      op.getResult(axis).replaceAllUsesWith(
          arith::IndexCastOp::create(b, b.getIndexType(), coordinate));
      rest = b.createOrFold<arith::DivUIOp>(rest, extent);
    }
  }

  Value lower(tile::FollowsOp) {
    Value isLater = arith::CmpIOp::create(b, arith::CmpIPredicate::ne, item, entry.getArgument(1));
    Value resumes = LLVM::LoadOp::create(
        b, b.getI64Type(), advance(entry.getArgument(0), b.getI64Type(), int32_t(resumesField)));
    resumes = arith::CmpIOp::create(b, arith::CmpIPredicate::ne, resumes, integers({}).constant(0));
    return arith::IndexCastOp::create(
        b, b.getIndexType(),
        arith::ExtUIOp::create(b, b.getI64Type(), arith::OrIOp::create(b, isLater, resumes)));
  }

  /// Builds a value of `type` one lane at a time.
  Value byLane(Type type, function_ref<Value(int64_t)> element) {
    if (!isa<VectorType>(type))
      return element(0);
    Value result = b.number(0, getElementTypeOrSelf(type), {widthOf(type)});
    for (int64_t lane = 0; lane < widthOf(type); ++lane)
      result = vector::InsertOp::create(b, element(lane), result, lane);
    return result;
  }

  static Index atLane(IndexRef list, Expr lane, int64_t number) {
    return llvm::map_to_vector<4>(list, [&](Expr e) { return e.substitute(lane, number); });
  }

  /// The small, known and non-zero amount by which `e` grows from lane to lane, if there is one.
  static std::optional<int64_t> constantStride(Expr e, Expr lane, ValueRange indices) {
    if (lane == 0 || llvm::any_of(indices.getTypes(), llvm::IsaPred<VectorType>))
      return std::nullopt;
    int64_t stride = e.strideAlong(lane).value_or(0).asConstant().value_or(0);
    return stride != 0 && llvm::isInt<16>(stride) ? std::optional(stride) : std::nullopt;
  }

  Value lower(tile::IndexOp op) {
    Expr lane = Expr::lane(tile::columnAxis, widthOf(op.getType()));
    if (std::optional<int64_t> stride = constantStride(op.getValue(), lane, op.getIndices())) {
      int64_t width = widthOf(op.getType());
      Value first = integers(op.getIndices()).evaluate(op.getValue().substitute(lane, 0));
      auto steps = llvm::map_to_vector(llvm::seq(width), [&](int64_t i) { return *stride * i; });
      Value sum = arith::AddIOp::create(b, b.broadcast(first, {width}),
                                        arith::ConstantOp::create(b, b.getI64VectorAttr(steps)));
      return arith::IndexCastOp::create(b, op.getType(), sum);
    }
    return byLane(op.getType(), [&](int64_t number) {
      Value value =
          integers(op.getIndices(), number).evaluate(op.getValue().substitute(lane, number));
      return arith::IndexCastOp::create(b, b.getIndexType(), value);
    });
  }

  Value lower(tile::MaskOp op) { return mask(op.getIndices(), op.getConditions(), op.getType()); }

  Value mask(ValueRange indices, IndexRef conditions, Type type) {
    int64_t width = widthOf(type);
    Expr lane = Expr::lane(tile::columnAxis, width);
    Value all = b.constant(b.getBoolAttr(true), width == 1 ? tile::Sizes() : tile::Sizes{width});
    for (Expr condition : conditions) {
      Value one;
      if (std::optional<int64_t> stride = constantStride(condition, lane, indices)) {
        // One comparison of 32-bit lanes, against the first lane's value clamped to fit.
        int64_t reach = std::abs(*stride) * width;
        Expr first = max(min(condition.substitute(lane, 0), reach), -reach);
        Value bound =
            b.createOrFold<arith::TruncIOp>(b.getI32Type(), integers(indices).evaluate(first));
        auto steps =
            llvm::map_to_vector(llvm::seq(width), [&](int64_t i) { return int32_t(-*stride * i); });
        one =
            b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sge, b.broadcast(bound, {width}),
                                          arith::ConstantOp::create(b, b.getI32VectorAttr(steps)));
      } else {
        one = byLane(all.getType(), [&](int64_t number) {
          return integers(indices, number).holds(condition.substitute(lane, number));
        });
      }
      all = b.createOrFold<arith::AndIOp>(one, all);
    }
    return all;
  }

  /// The address of one lane, or `otherwise` if a condition fails there. Choosing the address keeps
  /// branches out of inner loops.
  Value address(const Access &access, int64_t lane, IndexRef conditions, Value otherwise) {
    Integers at = integers(access.indices, lane);
    Value pointer = pointers.at(access.buffer);
    for (Value part : at.parts(access.offset.substitute(access.lane, lane)))
      pointer = advance(pointer, getElementTypeOrSelf(access.type), part);
    Index open = tile::simplifyConditions(atLane(conditions, access.lane, lane));
    return open.empty() ? pointer : LLVM::SelectOp::create(b, at.holds(open), pointer, otherwise);
  }

  /// A contiguous access's conditions, by what they need.
  struct Conditions {
    Index uniform, varying;
    /// The lanes that are left by those conditions that are known now.
    int64_t prefix;
  };

  static Conditions classify(const Access &access) {
    Conditions result{{}, {}, widthOf(access.type)};
    for (Expr condition : access.conditions) {
      if (std::optional<int64_t> last = (condition + access.lane).asConstant(); last && *last >= 0)
        result.prefix = std::min(result.prefix, *last + 1);
      else
        (condition.dependsOn(access.lane) ? result.varying : result.uniform).push_back(condition);
    }
    return result;
  }

  static unsigned alignmentOf(const Access &access) {
    return bytesPerElement(getElementTypeOrSelf(access.type));
  }

  Value lower(tile::LoadOp op) {
    Access access(op, op.getType());
    if (access.isContiguous())
      return loadContiguous(access);
    if (std::optional<Expr> stride = access.stride()) {
      if (int64_t step = stride->asConstant().value_or(0); step > 1 && step <= maxShuffledStride)
        return loadWithGaps(access, step);
      // A size that may be 1 broadcasts through a stride of 0 or 1.
      auto holdsFirst = [&](Expr condition) {
        return isNonNegative(-condition.strideAlong(access.lane).value_or(1));
      };
      if (stride->range().low == 0 && stride->range().high == 1 &&
          llvm::all_of(access.conditions, holdsFirst))
        return loadOrRepeat(access, *stride);
    }
    return byLane(access.type, [&](int64_t lane) { return loadLane(access, lane); });
  }

  Value load(const Access &access, Type type, Value pointer) {
    auto argument = dyn_cast<BlockArgument>(access.buffer);
    bool isReadOnly = argument && argument.getArgNumber() + 1 < kernel.getNumArguments();
    return LLVM::LoadOp::create(b, type, pointer, alignmentOf(access), false, false, isReadOnly);
  }

  Value loadLane(const Access &access, int64_t lane) {
    return load(access, getElementTypeOrSelf(access.type),
                address(access, lane, access.conditions, zeros));
  }

  Value loadMasked(const Access &access, Value pointer, Value lanes) {
    Value none = b.number(0, getElementTypeOrSelf(access.type), tile::sizesOf(lanes));
    return LLVM::MaskedLoadOp::create(b, none.getType(), pointer, lanes, none, alignmentOf(access));
  }

  Value loadContiguous(const Access &access) {
    Conditions conditions = classify(access);
    Value pointer = address(access, 0, conditions.uniform, zeros);
    if (conditions.varying.empty() && conditions.prefix == widthOf(access.type))
      return load(access, access.type, pointer);
    conditions.varying.push_back(conditions.prefix - 1 - access.lane);
    return loadMasked(access, pointer, mask(access.indices, conditions.varying, access.type));
  }

  Value loadWithGaps(const Access &access, int64_t stride) {
    int64_t width = widthOf(access.type);

    SmallVector<int64_t> stretch, pick;
    for (int64_t i = 0; i < width * stride; ++i)
      stretch.push_back(i % stride == 0 ? i / stride : width);
    for (int64_t i = 0; i < width; ++i)
      pick.push_back(i * stride);
    Value wanted = mask(access.indices, access.conditions, access.type);
    Value lanes = vector::ShuffleOp::create(b, wanted, b.numberLike(0, wanted), stretch);
    Value wide = loadMasked(access, address(access, 0, {}, zeros), lanes);
    return vector::ShuffleOp::create(b, wide, wide, pick);
  }

  /// Loads a vector if `stride` is 1, and repeats one element if it is 0.
  Value loadOrRepeat(const Access &access, Expr stride) {
    Access whole = access, one = access;
    whole.offset = access.offset + (1 - stride) * access.lane;
    whole.conditions.push_back(stride - 1);
    one.conditions.push_back(-stride);
    Value vector = loadContiguous(whole);
    Value repeated = b.broadcast(loadLane(one, 0), tile::sizesOf(vector));
    return arith::SelectOp::create(b, integers(access.indices).holds(stride - 1), vector, repeated);
  }

  void lower(tile::StoreOp op) {
    Value value = op.getValue();
    Access access(op, value.getType());
    if (!access.isContiguous()) {
      for (int64_t lane = 0; lane < widthOf(access.type); ++lane) {
        Value one = access.lane == 0 ? value : vector::ExtractOp::create(b, value, lane);
        LLVM::StoreOp::create(b, one, address(access, lane, access.conditions, sink),
                              alignmentOf(access));
      }
      return;
    }
    Conditions conditions = classify(access);
    Value pointer = address(access, 0, conditions.uniform, sink);
    if (!conditions.varying.empty()) {
      conditions.varying.push_back(conditions.prefix - 1 - access.lane);
      LLVM::MaskedStoreOp::create(b, value, pointer,
                                  mask(access.indices, conditions.varying, access.type),
                                  alignmentOf(access));
      return;
    }
    // A few narrow stores are faster than a masked one, which AMD's cores run from microcode.
    if (conditions.prefix < widthOf(access.type))
      value =
          vector::ShuffleOp::create(b, value, value, llvm::to_vector(llvm::seq(conditions.prefix)));
    LLVM::StoreOp::create(b, value, pointer, alignmentOf(access));
  }

  void lower(tile::PrefetchOp op) {
    constexpr int read = 0, secondLevel = 2, data = 1;
    Value pointer = pointers.at(op.getBuffer());
    for (Value part : integers(op.getIndices()).parts(op.getOffset()))
      pointer = advance(pointer, op.getBuffer().getType().getElementType(), part);
    LLVM::Prefetch::create(b, pointer, read, secondLevel, data);
  }

  void lower(tile::FaultOp op) {
    Value any = op.getCondition();
    if (isa<VectorType>(any.getType()))
      any = vector::ReductionOp::create(b, vector::CombiningKind::OR, any);
    LLVM::StoreOp::create(b, b.constant(op.getCodeAttr(), {}),
                          LLVM::SelectOp::create(b, any, fault, sink));
  }

  func::FuncOp kernel, entry;
  tile::Builder b;
  Type pointerType;
  DenseMap<Value, Value> pointers;
  DenseMap<Expr, Value> symbols;
  Value item, fault;
  /// Where a masked load reads, and a masked store writes.
  Value zeros, sink;
};

struct LowerAccesses : impl::LowerAccessesBase<LowerAccesses> {
  void runOnOperation() override {
    auto b = OpBuilder::atBlockBegin(getOperation().getBody());
    auto bytes = VectorType::get({maxVectorBytes}, b.getI8Type());
    LLVM::GlobalOp::create(b, getOperation().getLoc(), bytes, true, LLVM::Linkage::Private,
                           zerosName, b.getZeroAttr(bytes));

    Type pointer = LLVM::LLVMPointerType::get(&getContext());
    for (auto kernel : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      b.setInsertionPoint(kernel);
      auto type = b.getFunctionType({pointer, b.getI64Type(), b.getI64Type(), pointer}, {});
      auto entry = func::FuncOp::create(b, kernel.getLoc(), kernel.getName(), type);
      entry.setArgAttr(3, LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr());
      KernelLowering(kernel, entry).run();
      kernel.erase();
    }
  }
};

} // namespace
} // namespace corbel::cpu
