// Rewrites 3×3 convolutions as Winograd's F(m, 3), after Lavin and Gray (2016):
//
//   block of the result = A [ Σ over channels (G filter Gᵀ) ⊙ (B patch Bᵀ) ] Aᵀ
//
// The sum is one matrix product for each group of channels at each of a patch's (m + 2)² positions.

#include "compiler/Passes.h"
#include "compiler/constants/Weights.h"
#include "compiler/layout/Product.h"
#include "compiler/simplify/Access.h"
#include "compiler/simplify/Analysis.h"
#include "compiler/training/Attributes.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_USEWINOGRAD
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

constexpr int64_t taps = 3;

/// The three matrices, by Toom and Cook's construction: G and Aᵀ evaluate a polynomial at the
/// points and at infinity, and the rows of B are Lagrange's polynomials, whose denominators G has.
struct Matrices {
  explicit Matrices(int64_t block) : patch(block + taps - 1) {
    // These round less than the usual ±1 and ±2, and all their powers are exact.
    SmallVector<double> points = block == 2 ? SmallVector<double>{0, 1, -1}
                                            : SmallVector<double>{0, 0.625, -0.625, 1.5, -1.5};
    for (int64_t i : llvm::seq(patch)) {
      bool isInfinite = i == patch - 1;
      SmallVector<double> polynomial(patch, 0);
      polynomial[0] = 1;
      double denominator = 1;
      for (auto [other, root] : llvm::enumerate(points)) {
        if (int64_t(other) == i)
          continue;
        for (int64_t degree : llvm::reverse(llvm::seq(patch)))
          polynomial[degree] =
              (degree > 0 ? polynomial[degree - 1] : 0) - root * polynomial[degree];
        denominator *= isInfinite ? 1 : points[i] - root;
      }
      llvm::append_range(input, polynomial);
      for (int64_t tap : llvm::seq(taps))
        filter.push_back(isInfinite ? tap == taps - 1 : std::pow(points[i], tap) / denominator);
    }
    for (int64_t row : llvm::seq(block)) {
      for (double point : points)
        output.push_back(std::pow(point, row));
      output.push_back(row == block - 1);
    }
  }

  int64_t patch;
  SmallVector<double> input, filter, output;
};

/// The block size that takes the least time, if any beats a direct convolution.
std::optional<int64_t> bestBlock(ConvOp conv) {
  // Times are in multiply-adds: of transforming one value, and of reading a weight from memory.
  constexpr int64_t transformTime = 12, weightTime = 13;
  // Networks halve the image where they double the channels, from about 64 × 64 × 64.
  constexpr int64_t sideTimesChannels = 4096;
  int64_t channels = shapeOf(conv).back().offset();
  int64_t from = shapeOf(conv.getFilter())[2].offset(), to = channels / int64_t(conv.getGroups());
  auto blocks = [&](int64_t size) {
    auto along = [&](Expr side) {
      return divideUp(side.asConstant().value_or(divideUp(sideTimesChannels, channels)), size);
    };
    return along(shapeOf(conv)[1]) * along(shapeOf(conv)[2]);
  };
  std::optional<int64_t> best;
  // A small gain would not be worth the larger weights.
  int64_t least = taps * taps * from * to * std::max(blocks(1), weightTime) * 4 / 5;
  for (int64_t size : {2, 4}) {
    int64_t positions = (size + taps - 1) * (size + taps - 1);
    int64_t time = positions * (from * to * std::max(blocks(size), weightTime) +
                                transformTime * (from + to) * blocks(size));
    if (time < least) {
      least = time;
      best = size;
    }
  }
  return best;
}

Value rewrite(ConvOp conv, int64_t block) {
  OpBuilder b(conv);
  Location location = conv.getLoc();
  Matrices matrices(block);
  int64_t patch = matrices.patch, positions = patch * patch;
  auto transform = [&](Value source, ArrayRef<double> matrix, ShapeRef shape) -> Value {
    int64_t columns = shapeOf(source)[3].offset();
    auto type = RankedTensorType::get({int64_t(matrix.size()) / columns, columns}, b.getF64Type());
    return TransformOp::create(b, location, conv.getType().with(shape), source,
                               DenseElementsAttr::get(type, matrix));
  };
  ShapeRef image = shapeOf(conv);
  auto groups = int64_t(conv.getGroups());
  Expr from = shapeOf(conv.getInput()).back(), to = image.back(), depth = floorDiv(from, groups);
  Shape grid{image[0], ceilDiv(image[1], block), ceilDiv(image[2], block)};
  Expr blocks = product(grid);

  Value weights = reshape(b, location, conv.getFilter(), {1, 1, 1, taps, taps, depth * to});
  weights = transform(weights, matrices.filter, {1, patch, patch, depth * to});
  weights = reshape(b, location, weights, {positions, depth, groups, floorDiv(to, groups)});
  weights = reshape(b, location, transpose(b, location, weights, {0, 2, 1, 3}),
                    {positions * groups, depth, floorDiv(to, groups)});

  Shape padded{image[0], grid[1] * block + taps - 1, grid[2] * block + taps - 1, from};
  Value x =
      PadOp::create(b, location, conv.getType().with(padded), conv.getInput(),
                    Index{0, conv.getLow()[0], conv.getLow()[1], 0}, numberOf(b.getF32Type(), 0));
  Shape patches{blocks, 1, 1, patch, patch, from};
  Index i = identityMap(patches), corner = delinearize(i[0], grid);
  x = view(b, location, x, patches,
           {corner[0], corner[1] * block + i[3], corner[2] * block + i[4], i[5]});
  x = transform(x, matrices.input, {blocks, patch, patch, from});

  // On both sides of the product a block's values lie together, so that the three kernels chain.
  x = transpose(b, location, reshape(b, location, x, {blocks, positions * groups, depth}),
                {1, 0, 2});
  x = transpose(b, location, MatMulOp::create(b, location, x, weights), {1, 0, 2});
  x = PackOp::create(b, location, x.getType(), x);
  return transform(reshape(b, location, x, {grid[0], grid[1], grid[2], patch, patch, to}),
                   matrices.output, image);
}

bool isDense3x3(ConvOp conv) {
  auto isOne = [](int64_t step) { return step == 1; };
  auto isF32 = [](Value tensor) { return elementTypeOf(tensor).isF32(); };
  return rankOf(conv) == 4 && !conv.isDepthwise() && isF32(conv) &&
         llvm::all_of(conv->getOperands(), isF32) &&
         shapeOf(conv.getFilter()).take_front(2) == ShapeRef({taps, taps}) &&
         llvm::all_of(conv.getStrides(), isOne) && llvm::all_of(conv.getDilations(), isOne);
}

/// Such a filter is transformed on every step, which a batch of images repays.
bool isTrained(Value filter) {
  auto argument = dyn_cast<BlockArgument>(simplify::Access(filter).tensor);
  return argument && cast<func::FuncOp>(argument.getOwner()->getParentOp())
                         .getArgAttr(argument.getArgNumber(), training::trainedAttribute);
}

struct UseWinograd : impl::UseWinogradBase<UseWinograd> {
  void runOnOperation() override {
    Block &body = getOperation().front();
    Weights weights(body);
    simplify::ValueSet rounded = simplify::findRoundedValues(getOperation());
    for (auto conv : body.getOps<ConvOp>()) {
      if (!isDense3x3(conv) ||
          !(weights.contains(conv.getFilter()) || isTrained(conv.getFilter())) ||
          rounded.contains(conv) || conv.getType().getNumElements() == 0)
        continue;
      if (std::optional<int64_t> block = bestBlock(conv))
        conv.replaceAllUsesWith(rewrite(conv, *block));
    }
    eraseUnused(body);
  }
};

} // namespace
} // namespace corbel
