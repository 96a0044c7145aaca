// Multiplies staged tiles, by scalar multiply-adds or by a matrix instruction.

#include "targets/gpu/ThreadDistributor.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;

namespace corbel::gpu {

using tile::columnAxis;
using tile::rowAxis;
using tile::Values;

/// Scalar multiply-adds over more of the depth than this stay a loop, which keeps the code short.
constexpr int64_t unrolledDepth = 16;

static int64_t depthOf(tile::DotOp op) { return op.getRhs().getType().getDimSize(rowAxis); }

void ThreadDistributor::lowerDot(tile::DotOp op) {
  SmallVector<Cell> cells = cellsOf(op);
  Values sums;
  if (op.getType().getDimSize(rowAxis) == 1) {
    sums = multiplyRow(op);
  } else {
    bool isStaged = stage(op);
    for (Cell cell : cells)
      sums.push_back(wholePiece(op.getAccumulator(), cell));
    sums = instruction ? multiplyMatrices(op, sums) : multiplyElements(op, sums);
    if (lanes.size() == 1)
      keepOrder(sums);
    // Keeps the next stores from overtaking these loads.
    if (isStaged && op->getParentOp() != pipelined)
      b.barrier();
  }
  for (auto [cell, sum] : llvm::zip(cells, sums))
    define(op, cell, sum);
}

/// A single row has nothing to share, so the rows of threads split its depth.
Values ThreadDistributor::multiplyRow(tile::DotOp op) {
  Type element = op.getType().getElementType();
  auto add = isa<FloatType>(element) ? arith::AtomicRMWKind::addf : arith::AtomicRMWKind::addi;
  SmallVector<Cell> cells = cellsOf(op);
  Values sums;
  for (Cell cell : cells) {
    Value sum = b.number(0, element, cell.sizes());
    for (int64_t k = 0; k < depthOf(op); k += threads[rowAxis]) {
      Value left = b.broadcast(piece(op.getLhs(), {0, k + thread[rowAxis]}), cell.sizes());
      sum = b.multiplyAdd(left, wholePiece(op.getRhs(), {k + thread[rowAxis], cell.column}), sum);
    }
    sums.push_back(sum);
  }
  combineThreads(add, rowAxis, sums);
  for (auto [cell, sum] : llvm::zip(cells, sums))
    sum = arith::getReductionOp(add, b, b.getLoc(), wholePiece(op.getAccumulator(), cell), sum);
  return sums;
}

Values ThreadDistributor::multiplyElements(tile::DotOp op, const Values &sums) {
  const Operand &lhs = operandOf(op, 0), &rhs = operandOf(op, 1);
  SmallVector<Cell> cells = cellsOf(op);
  int64_t length = depthOf(op) % unrolledDepth == 0 ? unrolledDepth : depthOf(op);
  int64_t width = widthOf(op);

  return b.loop(depthOf(op) / length, sums, [&](Expr part, ValueRange carried) {
    Pieces::ScopeTy scope(pieces);
    DenseMap<std::tuple<const Operand *, Expr, Expr>, Value> known;
    auto read = [&](const Operand &operand, Cell cell) {
      if (operand.source == Operand::Source::Scratch)
        return piece(operand.tile, cell);
      Value &value = known[{&operand, cell.row, cell.column}];
      if (!value)
        value = b.load(operand.shared.buffer, operand.shared.offset(cell), {}, cell.sizes());
      return value;
    };
    // One element of a row or a column. If that is a line, it comes with its neighbours.
    auto element = [&](const Operand &operand, Expr line, int64_t k) {
      int64_t run = operand.shared.unit != 0 ? operand.shared.unit : device.vectorWidth;
      run = operand.linesRunAlongDepth() ? std::gcd(length, run) : 1;
      Expr depth = part * length + k - k % run + Expr::lane(columnAxis, run);
      Value value =
          read(operand, operand.depthAxis == columnAxis ? Cell{line, depth} : Cell{depth, line});
      return isa<VectorType>(value.getType()) ? vector::ExtractOp::create(b, value, k % run)
                                              : value;
    };
    auto right = [&](Cell cell, int64_t k) {
      if (!rhs.linesRunAlongDepth())
        return b.broadcast(read(rhs, {part * length + k, cell.column}), cell.sizes());
      Values elements;
      for (int64_t i = 0; i < width; ++i)
        elements.push_back(
            element(rhs, cell.column.substitute(Expr::lane(columnAxis, width), i), k));
      return vectorOf(b, elements);
    };

    Values next = carried;
    for (int64_t k = 0; k < length; ++k) {
      if (k % device.vectorWidth == 0)
        keepOrder();
      DenseMap<Expr, Value> rights;
      for (auto [cell, sum] : llvm::zip(cells, next)) {
        Value left = b.broadcast(element(lhs, cell.row, k), cell.sizes());
        Value &columns = rights[cell.column];
        columns = columns ? columns : right(cell, k);
        sum = b.multiplyAdd(left, columns, sum);
      }
    }
    return next;
  });
}

/// Whether the columns that each lane holds can be the part of the depth that it supplies.
bool ThreadDistributor::staysInRegisters(Value lhs) const {
  return instruction && !instruction->repeatsLines && threads[columnAxis] == lanes.columns &&
         instruction->wordsPerRead() * instruction->elementsPerWord() % widthOf(lhs) == 0;
}

/// The lanes of a grid row deal out the depth, this many elements at a time.
int64_t ThreadDistributor::runOf(tile::DotOp op) const {
  if (operands.at(&op->getOpOperand(0)).source == Operand::Source::Registers)
    return widthOf(op.getLhs());
  return instruction->elementsPerWord() * (device.loadsMatrices ? 1 : instruction->wordsPerRead());
}

/// The words that this lane supplies of one row or column, for a read's depth from `first` on.
/// `line` gives that row or column for each row of the lane grid.
Values ThreadDistributor::readLine(const Operand &operand, function_ref<Expr(Expr)> line,
                                   int64_t first, int64_t run) {
  const SharedTile &shared = operand.shared;
  int64_t perWord = instruction->elementsPerWord();
  auto cellOf = [&](Expr outer, Expr depth) {
    return operand.depthAxis == columnAxis ? Cell{outer, depth} : Cell{depth, outer};
  };
  bool isHeld = operand.source == Operand::Source::Registers;
  bool isAlong = isHeld || operand.linesRunAlongDepth();
  if (!isHeld && device.loadsMatrices && run == perWord && (isAlong || perWord == 2)) {
    // Four matrices follow each other along the depth.
    Expr row = mod(id, lanes.rows), matrix = mod(floorDiv(id, lanes.rows), 4);
    Cell cell = isAlong ? cellOf(line(row), first + matrix * lanes.columns * perWord)
                        : cellOf(line(0), first + matrix * lanes.rows + row);
    Value address =
        b.address(shared.buffer, shared.offset(cell), b.getType<LLVM::LLVMPointerType>(localSpace));
    return device.instructions->loadMatrices(b, address, !isAlong);
  }

  int64_t words = instruction->wordsPerRead();
  int64_t width = isHeld ? run : isAlong ? std::min(run, shared.unit) : 1;
  Values parts;
  for (int64_t own = 0; own < words * perWord; own += width) {
    Expr depth = instruction->repeatsLines
                     ? own
                     : (own / run * lanes.columns + lane[columnAxis]) * run + own % run;
    Cell cell = cellOf(line(lane[rowAxis]), first + depth + Expr::lane(columnAxis, width));
    parts.push_back(isHeld ? wholePiece(operand.tile, cell)
                           : b.load(shared.buffer, shared.offset(cell), {}, cell.sizes()));
  }
  return elementsOf(b, reinterpret(b, parts, VectorType::get({words}, b.getI32Type())));
}

Values ThreadDistributor::multiplyMatrices(tile::DotOp op, const Values &pieces) {
  const Operand &lhs = operandOf(op, 0), &rhs = operandOf(op, 1);
  const MatrixInstruction &shape = *instruction;
  int64_t run = runOf(op), width = widthOf(op);
  int64_t ownRows = op.getType().getDimSize(rowAxis) / threads[rowAxis];
  int64_t ownColumns = op.getType().getDimSize(columnAxis) / threads[columnAxis];
  Values sums;
  for (Value piece : pieces)
    llvm::append_range(sums, elementsOf(b, piece));
  // u × s is (u - 128) × s + 128 × s, and a further row, of ones, adds up the s of each column.
  int64_t rowsOfOnes = shape.takesSignedBytes ? shape.ownRows : 0;
  if (shape.takesSignedBytes)
    sums.append(rowsOfOnes * ownColumns, int32(b, 0));

  // The own rows from `row` on, by the own columns from `column` on, over the `word`th words.
  auto multiply = [&](ArrayRef<Values> rows, int64_t row, const Values &right, int64_t column,
                      int64_t word) {
    Values left, block;
    for (int64_t i = row; i < row + shape.ownRows; ++i) {
      llvm::append_range(left, ArrayRef(rows[i]).slice(word, shape.words));
      llvm::append_range(block, ArrayRef(sums).slice(i * ownColumns + column, shape.ownColumns));
    }
    block = device.instructions->multiply(b, shape, left, ArrayRef(right).slice(word, shape.words),
                                          block);
    for (int64_t i = 0; i < int64_t(block.size()); ++i)
      sums[(row + i / shape.ownColumns) * ownColumns + column + i % shape.ownColumns] = block[i];
  };

  for (int64_t first = 0; first < depthOf(op); first += shape.depthPerRead()) {
    // A thread that works alone has too many operands to hold those of several reads.
    if (lanes.size() == 1)
      keepOrder();
    SmallVector<Values> rows;
    for (int64_t row = 0; row < ownRows; ++row)
      rows.push_back(readLine(
          lhs, [&](Expr r) { return row * threads[rowAxis] + wave[rowAxis] * lanes.rows + r; },
          first, run));
    if (shape.takesSignedBytes) {
      for (Values &words : rows)
        for (Value &word : words)
          word = arith::XOrIOp::create(b, word, int32(b, 0x80808080));
      rows.append(rowsOfOnes, Values(shape.wordsPerRead(), int32(b, 0x01010101)));
    }
    for (int64_t column = 0; column < ownColumns; column += shape.ownColumns) {
      // The instruction's column `r` must be the one that is dealt to the lane which receives it.
      auto dealt = [&](Expr r) {
        bool interleaves = shape.interleavesColumns;
        Expr receiver = interleaves ? mod(r, lanes.columns) : floorDiv(r, shape.ownColumns);
        Expr place = interleaves ? floorDiv(r, lanes.columns) : mod(r, shape.ownColumns);
        Expr owner = wave[columnAxis] * lanes.columns + receiver;
        return (column / width * threads[columnAxis] + owner) * width + column % width + place;
      };
      Values right = readLine(rhs, dealt, first, run);
      for (int64_t word = 0; word < shape.wordsPerRead(); word += shape.words)
        for (int64_t row = 0; row < ownRows + rowsOfOnes; row += shape.ownRows)
          multiply(rows, row, right, column, word);
    }
  }

  int64_t own = ownRows * ownColumns;
  for (int64_t i = 0; i < own && shape.takesSignedBytes; ++i)
    sums[i] = b.multiplyAdd(sums[own + i % ownColumns], int32(b, 128), sums[i]);

  Values results;
  for (int64_t i = 0; i < own; i += width)
    results.push_back(vectorOf(b, ArrayRef(sums).slice(i, width)));
  return results;
}

} // namespace corbel::gpu
