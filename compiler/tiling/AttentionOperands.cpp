// The operands of attention: whole tensors with masks, or the pages of a cache.

#include "compiler/tiling/AttentionOperands.h"

#include "compiler/layout/Product.h"
#include "compiler/tiling/Elementwise.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;

int64_t bytesPerScore(Value mask) {
  if (!mask)
    return 0;
  Index index = identityMap(shapeOf(mask));
  bool isFull = llvm::any_of(accessesOf(mask, index), [&](Expr access) {
    return access.dependsOn(index.back()) && access.dependsOn(index[index.size() - 2]);
  });
  return isFull ? bytesPerElement(elementTypeOf(mask)) : 0;
}

class Dense : public AttentionOperands {
public:
  Dense(Kernel &kernel, AttentionOp op) : kernel(kernel), op(op) {
    heads = Shape(shapeOf(op).drop_back(2));
    work.rows = op.getType().getSize(-2);
    work.columns = op.getKey().getType().getSize(-2);
    work.maskBytes = bytesPerScore(op.getBias()) + bytesPerScore(op.getKeep());
    zeroesUndefined = op.getZeroUndefined();
    zeroesMasked = op.getZeroMasked();
  }

  Keys beginItem(IndexRef own, Expr, Expr) override {
    head = Index(own);
    return {0, work.columns, work.columns - 1};
  }

  Index inQueries(Expr row, Expr column) const override {
    Index index = head;
    index.append({row, column});
    return index;
  }

  Value mask(Value scores, Expr row, Expr column, const Site &site) override {
    tile::Builder &b = kernel.b;
    auto read = [&](Value x) { return kernel.emitter().emit(x, inQueries(row, column), site); };
    if (op.getKeep()) {
      Value isKept = read(op.getKeep());
      scores = arith::SelectOp::create(b, isKept, scores, b.numberLike(0, scores));
    }
    return op.getBias() ? emitMap(b, MapKind::Add, kernel.element, {scores, read(op.getBias())})
                        : scores;
  }

private:
  Kernel &kernel;
  AttentionOp op;
  Index head;
};

/// The heads of a group share their keys, so a token's are neighbouring queries of one head here.
class Paged : public AttentionOperands {
public:
  Paged(Kernel &kernel, PagedAttentionOp op)
      : kernel(kernel), b(kernel.b), op(op), seq(shapeOf(op.getPositions())[1]),
        group(op.getType().getSize(2).offset()), pageSize(shapeOf(op.getKeys())[3].offset()) {
    heads = {shapeOf(op.getTable())[0], op.getType().getSize(1)};
    work.rows = seq * group;
    work.columns = pageSize;
    fewestQueries = group;
    pageKeys = pageSize;
  }

  Keys beginItem(IndexRef own, Expr firstQuery, Expr lastQuery) override {
    sequence = own[0];
    head = own[1];
    Expr capacity = shapeOf(op.getTable())[1] * pageSize;
    start = readBelow(op.getPositions(), {sequence, 0}, capacity - seq + 1);
    Expr last = positionOf(lastQuery);
    // A sequencer that drives DMA never sees data, so there the loop is over the whole table.
    if (kernel.style.hasDMA)
      return {0, last + 1, capacity - 1};
    Expr first = window() ? max(positionOf(firstQuery) - window() + 1, 0) : 0;
    return {floorDiv(first, pageSize) * pageSize, last + 1, last};
  }

  void beginBlock(Expr firstKey) override {
    page = readBelow(op.getTable(), {sequence, floorDiv(firstKey, pageSize)}, shapeOf(key)[0]);
    pageStart = firstKey - mod(firstKey, pageSize);
  }

  Index inQueries(Expr row, Expr column) const override {
    return {sequence * seq + floorDiv(row, group), head, mod(row, group), column};
  }
  Index inKeys(Expr row, Expr column) const override {
    return {page, head, column, row - pageStart};
  }
  Index inValues(Expr row, Expr column) const override {
    return {page, head, row - pageStart, column};
  }

  Value mask(Value scores, Expr row, Expr column, const Site &) override {
    Expr distance = positionOf(row) - column;
    return b.where({distance, window() ? window() - 1 - distance : 0}, scores,
                   b.numberLike(-HUGE_VAL, scores));
  }

private:
  int64_t window() { return int64_t(op.getWindow()); }
  Expr positionOf(Expr row) const { return start + floorDiv(row, group); }

  /// An element of an input, which is kept in range whatever the caller has given.
  Expr readBelow(Value numbers, IndexRef index, Expr end) {
    Type i64 = b.getI64Type();
    Value x = emitCast(b, kernel.emitter().emit(numbers, index, {}), elementTypeOf(numbers), i64);
    x = emitMap(b, MapKind::Max, i64, {x, b.numberLike(0, x)});
    x = emitMap(b, MapKind::Min, i64, {x, arith::IndexCastOp::create(b, i64, b.index(end - 1))});
    return b.declare(arith::IndexCastOp::create(b, b.getIndexType(), x), end);
  }

  Kernel &kernel;
  tile::Builder &b;
  PagedAttentionOp op;
  Expr seq;
  int64_t group, pageSize;
  /// Of this work item, with the position of its sequence's first token; and of this block of keys.
  Expr sequence, head, start, page, pageStart;
};

template <typename Kind, typename Op>
std::unique_ptr<AttentionOperands> create(Kernel &kernel, Op op) {
  auto operands = std::make_unique<Kind>(kernel, op);
  operands->query = op->getOperand(0);
  operands->key = op->getOperand(1);
  operands->value = op->getOperand(2);
  operands->scale = op.getScale().convertToDouble();
  operands->softcap = op.getSoftcap().convertToDouble();
  Workload &work = operands->work;
  work.element = kernel.element;
  work.batch = product(operands->heads);
  work.depth = shapeOf(operands->query).back();
  work.width = shapeOf(op).back();
  work.lhs = formatOf(op, operands->query);
  work.rhs = formatOf(op, operands->key);
  return operands;
}

} // namespace

std::unique_ptr<AttentionOperands> AttentionOperands::of(Kernel &kernel) {
  if (auto paged = dyn_cast<PagedAttentionOp>(kernel.anchor))
    return create<Paged>(kernel, paged);
  return create<Dense>(kernel, cast<AttentionOp>(kernel.anchor));
}

} // namespace corbel
