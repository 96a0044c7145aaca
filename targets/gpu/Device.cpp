// Looks up a device's matrix instructions, and takes the first step of every GPU target.

#include "targets/gpu/Device.h"

#include "dialects/tile/Tile.h"
#include "targets/gpu/Passes.h"

using namespace mlir;

namespace corbel::gpu {

Format formatOf(Type type) {
  if (type.isInteger(8))
    return type.isUnsignedInteger() ? Format::U8 : Format::S8;
  return TypeSwitch<Type, Format>(type)
      .Case([](Float32Type) { return Format::F32; })
      .Case([](FloatTF32Type) { return Format::TF32; })
      .Case([](Float16Type) { return Format::F16; })
      .Case([](BFloat16Type) { return Format::BF16; })
      .Case([](Float8E4M3FNType) { return Format::E4M3; })
      .Case([](Float8E5M2Type) { return Format::E5M2; })
      .Case([](Float8E4M3FNUZType) { return Format::E4M3FNUZ; })
      .Case([](Float8E5M2FNUZType) { return Format::E5M2FNUZ; })
      .Default(Format::Other);
}

int64_t bytesOf(Format format) {
  if (format == Format::F32 || format == Format::TF32)
    return 4;
  return format == Format::F16 || format == Format::BF16 ? 2 : 1;
}

const MatrixInstruction *Device::instructionFor(Type lhs, Type rhs) const {
  const auto *found = llvm::find_if(matrixInstructions, [&](const MatrixInstruction &candidate) {
    return candidate.lhs == formatOf(lhs) && candidate.rhs == formatOf(rhs);
  });
  return found == matrixInstructions.end() ? nullptr : found;
}

llvm::Error DeviceTarget::distribute(ModuleOp kernels, Code &code) const {
  PassManager passes(kernels.getContext());
  passes.addNestedPass<func::FuncOp>(createDistributeToThreads({label}));
  if (failed(passes.run(kernels)))
    return llvm::createStringError("internal error: a kernel could not be distributed");
  for (auto kernel : kernels.getOps<func::FuncOp>()) {
    Workgroup workgroup{llvm::product_of(workgroupShape(kernel)),
                        tile::ScratchLayout(kernel).bytes};
    if (workgroup.localBytes > device.localBytes)
      return llvm::createStringError("internal error; -O0 is a way round it: kernel " +
                                     kernel.getName() +
                                     " needs more local memory than the target has");
    code.workgroups[kernel.getName()] = workgroup;
  }
  return llvm::Error::success();
}

const Device *deviceOf(const Target &target, Operation *op) {
  const auto *gpu = dynamic_cast<const DeviceTarget *>(&target);
  if (!gpu)
    op->emitError("needs a GPU target, not ") << target.name();
  return gpu ? &gpu->device : nullptr;
}

} // namespace corbel::gpu
