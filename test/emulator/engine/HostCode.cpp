// Runs LLVM's code generator for the host, with no optimisation of the IR before it.

#include "test/emulator/engine/HostCode.h"

#include "test/emulator/engine/Fault.h"
#include "test/emulator/engine/Translate.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/ExecutionEngine/SectionMemoryManager.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>

using namespace llvm;

namespace corbel::emulator {
namespace {

TargetMachine &hostMachine() {
  static TargetMachine *machine = [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    Triple triple(sys::getProcessTriple());
    std::string error;
    const Target *target = TargetRegistry::lookupTarget(triple, error);
    if (!target)
      throw Fault(error);
    // Not the host's own model: newer instructions for bf16 flush subnormals, as GPUs do not.
    StringMap<bool> features = sys::getHostCPUFeatures();
    StringRef cpu = features.lookup("avx2") && features.lookup("fma") ? "x86-64-v3" : "";
    return target->createTargetMachine(triple, cpu, "", {}, Reloc::PIC_, CodeModel::Small);
  }();
  return *machine;
}

/// The C library may predate bf16. The result goes in the low bits of a float's register.
template <typename Float> float truncateToBF16(Float value) {
  APFloat number(value);
  bool isInexact = false;
  number.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &isInexact);
  return bit_cast<float>(static_cast<uint32_t>(number.bitcastToAPInt().getZExtValue()));
}

class Linker : public SectionMemoryManager {
public:
  /// In one block, since the code reaches its constants by offsets of 32 bits.
  Linker() : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true) {}

private:
  void reserveAllocationSpace(uintptr_t code, Align codeAlignment, uintptr_t constants,
                              Align constantAlignment, uintptr_t data,
                              Align dataAlignment) override {
    // RuntimeDyld forgets the table through which its stubs call the hooks.
    constexpr uintptr_t tableBytes = 4096;
    SectionMemoryManager::reserveAllocationSpace(code, codeAlignment, constants, constantAlignment,
                                                 data + tableBytes, dataAlignment);
  }

  uint64_t getSymbolAddress(const std::string &name) override {
    void *address = findHook(name);
    if (name == "__truncsfbf2")
      address = reinterpret_cast<void *>(truncateToBF16<float>);
    if (name == "__truncdfbf2")
      address = reinterpret_cast<void *>(truncateToBF16<double>);
    return reinterpret_cast<uint64_t>(address ? address : dlsym(RTLD_DEFAULT, name.c_str()));
  }
};

/// Where the quick instruction selector gives up, the slow one takes the rest of the block, in
/// more than linear time.
void splitLongBlocks(Function &function) {
  constexpr unsigned longestBlock = 32;
  std::vector<Instruction *> cuts;
  for (BasicBlock &block : function) {
    unsigned length = 0;
    for (Instruction &instruction : block)
      if (!isa<PHINode>(instruction) && ++length % longestBlock == 0)
        cuts.push_back(&instruction);
  }
  for (Instruction *cut : reverse(cuts))
    cut->getParent()->splitBasicBlock(cut);
}

} // namespace

void HostCode::retarget(Module &module) {
  module.setTargetTriple(hostMachine().getTargetTriple());
  module.setDataLayout(hostMachine().createDataLayout());
}

HostCode::HostCode(Module &module, Effort effort) : memory(std::make_unique<Linker>()) {
  bool isQuick = effort == Effort::Quick;
  if (isQuick)
    splitLongBlocks(*module.getFunction(entryName));
  TargetMachine &machine = hostMachine();
  machine.setOptLevel(isQuick ? CodeGenOptLevel::None : CodeGenOptLevel::Less);
  machine.setFastISel(isQuick);

  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::ObjectFile))
    throw Fault("LLVM cannot write an object file for this host");
  passes.run(module);

  auto object = cantFail(object::ObjectFile::createObjectFile({bytes, entryName}));
  RuntimeDyld loader(*memory, *memory);
  loader.loadObject(*object);
  loader.finalizeWithMemoryManagerLocking();
  if (loader.hasError())
    throw Fault("cannot load the host's code: ", loader.getErrorString().str());
  entry = loader.getSymbolLocalAddress(entryName);
}

HostCode::~HostCode() { memory->deregisterEHFrames(); }

} // namespace corbel::emulator
