// The entry point of a language model, which takes a few more tokens of some sequences.
//
// An importer builds it for a flat list of tokens, in which only `graph.cached_attention` looks
// from one token to another. The passes here then add what the runtime's generator needs:
//
//   imported      (tokens [tokens], positions [tokens])                     → [tokens, vocabulary]
//   pick-logits   (tokens, positions, picks [picks])                        → [picks, vocabulary]
//   page-cache    (tokens, positions [batch, seq], picks, pages [batch, width], caches...)

#pragma once

#include "dialects/graph/Ports.h"

namespace corbel::decoder {

constexpr llvm::StringLiteral entryName = "generate";

/// On the module: the most tokens in a sequence, the tokens that end one, and the files of the
/// tokenizer as a dictionary of strings.
constexpr llvm::StringLiteral maxLengthAttribute = "graph.max_length",
                              stopTokensAttribute = "graph.stop_tokens",
                              attachmentsAttribute = "graph.attachments";

/// The role of an argument that is updated in place, and lasts from run to run.
constexpr llvm::StringLiteral stateRole = "state";

/// The tokens in a page of the cache. Attention takes a page's keys at a time, and a sequence
/// wastes half a page.
constexpr int64_t pageTokens = 64;
/// The most sequences in a run, and the most rows of logits. It tells a GPU that rows are few.
constexpr int64_t maxBatch = 32;

enum Argument : uint8_t { tokensArgument, positionsArgument };

inline Expr count(llvm::StringRef name, int64_t most = Expr::maxSymbolValue) {
  return Expr::symbol(name, {1, most});
}
inline Expr tokens() { return count("tokens"); }
inline Expr batch() { return count("batch", maxBatch); }
inline Expr seq() { return count("seq"); }
/// The length of an ONNX decoder's own cache, until `cache-attention` has replaced that.
inline Expr past() { return Expr::symbol("past"); }

inline bool isEntry(mlir::Operation *op) {
  auto name = op->getAttrOfType<mlir::StringAttr>(mlir::SymbolTable::getSymbolAttrName());
  return name && name == entryName;
}

} // namespace corbel::decoder
