// Chooses layouts across the whole graph by moving views downstream.

#include "compiler/Passes.h"

namespace corbel {
#define GEN_PASS_DEF_SINKVIEWS
#include "compiler/Passes.h.inc"
namespace {
struct SinkViews : impl::SinkViewsBase<SinkViews> {
  void runOnOperation() override {}
};
} // namespace
} // namespace corbel
