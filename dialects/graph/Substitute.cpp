// Gives symbols other values, throughout some IR.

#include "dialects/graph/Substitute.h"

using namespace mlir;

namespace corbel::graph {

Expr substitute(Expr e, const Substitution &values) {
  return e.substitute([&](const Atom &atom) -> Expr {
    if (atom.kind == Atom::Kind::Index && atom.extent)
      return Expr::index(atom.number, substitute(*atom.extent, values));
    return values.lookup_or(Expr::of(&atom), Expr::of(&atom));
  });
}

void substitute(Operation *root, const Substitution &values) {
  auto inAll = [&](IndexRef list) {
    return llvm::map_to_vector<4>(list, [&](Expr e) { return substitute(e, values); });
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ExprAttr one) -> Attribute {
    return ExprAttr::get(one.getContext(), substitute(one.getValue(), values));
  });
  replacer.addReplacement([&](ExprListAttr many) -> Attribute {
    return ExprListAttr::get(many.getContext(), inAll(many.getValue()));
  });
  replacer.addReplacement(
      [&](TensorType type) -> Type { return type.with(inAll(type.getShape())); });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace corbel::graph
