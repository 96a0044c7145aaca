// Rewrites what is particular to a GPU, and leaves the arithmetic and control flow as they are.

#include "test/emulator/engine/Translate.h"

#include "test/emulator/engine/Fault.h"
#include "test/emulator/engine/Intrinsics.h"
#include "test/emulator/engine/SharedMemory.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace corbel::emulator {

constexpr unsigned globalSpace = 1, sharedSpace = 3;

Interface::Interface(const Function &kernel)
    : chip(kernel.getFnAttribute("target-cpu").getValueAsString().str()) {
  auto attribute = [&](StringRef name) { return kernel.getFnAttribute(name).getValueAsString(); };
  if (attribute("target-features").contains("+wavefrontsize64"))
    chip.waveSize = 64;
  if (!attribute("nvvm.reqntid").split(',').first.getAsInteger(10, mostThreads))
    fewestThreads = mostThreads;
  auto [fewest, most] = attribute("amdgpu-flat-work-group-size").split(',');
  if (!fewest.getAsInteger(10, fewestThreads) && most.getAsInteger(10, mostThreads))
    throw Fault("amdgpu-flat-work-group-size is not a range");

  const DataLayout &layout = kernel.getDataLayout();
  for (const Argument &argument : kernel.args()) {
    unsigned size = layout.getTypeStoreSize(argument.getType());
    parameters.push_back({static_cast<unsigned>(alignTo(argumentBytes, size)), size});
    argumentBytes = parameters.back().offset + size;
  }
  for (const GlobalVariable &global : kernel.getParent()->globals())
    if (global.getAddressSpace() == sharedSpace)
      staticSharedBytes = layout.getTypeAllocSize(global.getValueType());
}

void *findHook(std::string_view name) {
  static const std::pair<std::string_view, void *> all[] = {
      {"loadGlobal", reinterpret_cast<void *>(hooks::loadGlobal)},
      {"storeGlobal", reinterpret_cast<void *>(hooks::storeGlobal)},
      {"loadShared", reinterpret_cast<void *>(hooks::loadShared)},
      {"storeShared", reinterpret_cast<void *>(hooks::storeShared)},
      {"callIntrinsic", reinterpret_cast<void *>(hooks::callIntrinsic)},
      {"reachUnreachable", reinterpret_cast<void *>(hooks::reachUnreachable)},
  };
  for (auto [known, address] : all)
    if (known == name)
      return address;
  return nullptr;
}

namespace {

class Translator {
public:
  Translator(Function &kernel, const Interface &interface, std::deque<Site> &sites)
      : kernel(kernel), module(*kernel.getParent()), layout(module.getDataLayout()),
        interface(interface), sites(sites), builder(kernel.getContext()),
        loops(DominatorTree(kernel)) {}

  void run(bool countsIterations) {
    std::vector<Instruction *> original;
    for (Instruction &instruction : instructions(kernel))
      original.push_back(&instruction);
    builder.SetInsertPoint(kernel.getEntryBlock().begin());
    AllocaInst *block = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), sizeof(Registers)),
                                             /*AddrSpace=*/0u);
    block->setAlignment(Align(alignof(Registers)));
    registers = block;
    if (countsIterations)
      countIterations();

    std::vector<Instruction *> replaced;
    for (auto [index, instruction] : enumerate(original)) {
      position = index;
      builder.SetInsertPoint(instruction);
      if (rewrite(*instruction))
        replaced.push_back(instruction);
    }
    for (Instruction *instruction : reverse(replaced))
      instruction->eraseFromParent();
    placeSharedMemory();
    moveToEntry();
  }

private:
  /// Gives each loop a counter that starts from a hash of its parent's.
  void countIterations() {
    constexpr uint64_t scramble = 0x9E37'79B9'7F4A'7C15;
    for (Loop *loop : loops.getLoopsInPreorder()) {
      BasicBlock *header = loop->getHeader();
      builder.SetInsertPoint(header->begin());
      PHINode *previous = builder.CreatePHI(builder.getInt64Ty(), 2);
      builder.SetInsertPoint(header->getFirstInsertionPt());
      Value *count = builder.CreateAdd(previous, builder.getInt64(1));
      for (BasicBlock *from : predecessors(header))
        previous->addIncoming(loop->contains(from) ? count : builder.getInt64(0), from);
      Value *outer =
          builder.CreateMul(iterationOf(loop->getParentLoop()), builder.getInt64(scramble));
      iterations[loop] = builder.CreateAdd(outer, count);
    }
  }

  Value *iterationOf(Loop *loop) { return iterations.lookup_or(loop, builder.getInt64(0)); }

  /// Returns whether the instruction is to be erased.
  bool rewrite(Instruction &instruction) {
    // The host must not take liberties of its own, or its two code generators would disagree.
    if (isa<FPMathOperator>(instruction))
      instruction.copyFastMathFlags(FastMathFlags());
    if (isa<LoadInst, StoreInst>(instruction))
      rewriteAccess(instruction);
    else if (auto *call = dyn_cast<CallInst>(&instruction))
      return rewriteCall(*call);
    else if (instruction.isIntDivRem())
      guardDivision(instruction);
    else if (isa<UnreachableInst>(instruction))
      callHook("reachUnreachable", builder.getVoidTy(), {});
    else if (isa<AllocaInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction))
      throw Fault("unknown instruction: ", instruction.getOpcodeName());
    return isa<FenceInst>(instruction);
  }

  Value *callHook(StringRef name, Type *result, Site site, Value *argument = nullptr) {
    Loop *loop = loops.getLoopFor(builder.GetInsertBlock());
    site.position = position;
    site.isInLoop = loop != nullptr;
    sites.push_back(site);
    SmallVector<Value *> arguments = {builder.getInt64(reinterpret_cast<uint64_t>(&sites.back())),
                                      iterationOf(loop)};
    if (argument)
      arguments.push_back(argument);
    auto types = map_to_vector(arguments, [](Value *value) { return value->getType(); });
    return builder.CreateCall(
        module.getOrInsertFunction(name, FunctionType::get(result, types, false)), arguments);
  }

  void rewriteAccess(Instruction &access) {
    bool isLoad = isa<LoadInst>(access);
    Use &pointer = access.getOperandUse(isLoad ? 0 : 1);
    // The optimiser turns some switches into tables.
    auto *table = dyn_cast<GlobalVariable>(getUnderlyingObject(pointer));
    if (isLoad && table && table->isConstant())
      return;
    unsigned space = getLoadStoreAddressSpace(&access);
    if (space != globalSpace && space != sharedSpace)
      throw Fault("an access to address space ", space, ", which is neither global nor shared");
    Site site;
    site.size = layout.getTypeStoreSize(getLoadStoreType(&access));
    site.alignment = getLoadStoreAlignment(&access).value();
    std::string hook =
        concat(isLoad ? "load" : "store", space == sharedSpace ? "Shared" : "Global");
    pointer = callHook(hook, builder.getPtrTy(), site, toAddress(pointer));
    setLoadStoreAlignment(&access, Align(1));
    access.dropUnknownNonDebugMetadata();
  }

  Value *toAddress(Value *pointer) { return builder.CreatePtrToInt(pointer, builder.getInt64Ty()); }

  /// A GPU gives some number where the host would trap.
  void guardDivision(Instruction &division) {
    Value *dividend = division.getOperand(0), *divisor = division.getOperand(1);
    Type *type = division.getType();
    Value *traps = builder.CreateIsNull(divisor);
    if (division.getOpcode() == Instruction::SDiv || division.getOpcode() == Instruction::SRem) {
      APInt least = APInt::getSignedMinValue(type->getScalarSizeInBits());
      Value *overflows = builder.CreateICmpEQ(divisor, Constant::getAllOnesValue(type));
      if (!isa<Constant>(overflows) || !cast<Constant>(overflows)->isNullValue())
        overflows = builder.CreateAnd(
            overflows, builder.CreateICmpEQ(dividend, ConstantInt::get(type, least)));
      traps = builder.CreateOr(traps, overflows);
    }
    division.setOperand(1, builder.CreateSelect(traps, ConstantInt::get(type, 1), divisor));
  }

  bool rewriteCall(CallInst &call) {
    Function *callee = call.getCalledFunction();
    if (!callee)
      throw Fault("inline assembly or an indirect call");
    llvm::Intrinsic::ID id = callee->getIntrinsicID();
    if (id == llvm::Intrinsic::not_intrinsic)
      throw Fault(callee->isIntrinsic() ? "unknown intrinsic " : "a call of ",
                  callee->getName().str());
    if (callee->isTargetIntrinsic()) {
      rewriteTargetIntrinsic(call, llvm::Intrinsic::getBaseName(id));
      return true;
    }
    if (id == llvm::Intrinsic::fake_use ||
        (cast<IntrinsicInst>(call).isAssumeLikeIntrinsic() && call.use_empty()))
      return true;
    if (!callee->doesNotAccessMemory())
      throw Fault("unknown intrinsic ", callee->getName().str());
    // Every GPU fuses these, and not every host would.
    if (id == llvm::Intrinsic::fmuladd)
      call.setCalledFunction(
          llvm::Intrinsic::getOrInsertDeclaration(&module, llvm::Intrinsic::fma, call.getType()));
    return false;
  }

  const Intrinsic &findIntrinsic(StringRef fullName, unsigned operandBytes) {
    const Chip &chip = interface.chip;
    bool isNVIDIA = chip.vendor == Vendor::NVIDIA, isKnown = false;
    StringRef name = fullName;
    name.consume_front(isNVIDIA ? "llvm.nvvm." : "llvm.amdgcn.");
    for (const Intrinsic &intrinsic : isNVIDIA ? nvidiaIntrinsics() : amdIntrinsics()) {
      if (StringRef(intrinsic.name) != name ||
          (intrinsic.operandBytes && intrinsic.operandBytes != operandBytes))
        continue;
      if (intrinsic.isOn(chip))
        return intrinsic;
      isKnown = true;
    }
    if (isKnown)
      throw Fault(chip.name, " lacks this form of ", fullName.str());
    throw Fault("unknown intrinsic ", fullName.str());
  }

  Value *registerAt(unsigned offset) {
    return builder.CreateConstGEP1_32(builder.getInt8Ty(), registers, offset);
  }

  void rewriteTargetIntrinsic(CallInst &call, StringRef name) {
    unsigned offset = 0;
    for (Value *operand : call.args()) {
      if (operand->getType()->isPointerTy()) {
        if (name.contains("ldmatrix") &&
            operand->getType()->getPointerAddressSpace() != sharedSpace)
          throw Fault("ldmatrix of an address that is not in shared memory");
        operand = toAddress(operand);
      } else if (operand->getType()->isIntegerTy(1)) {
        operand = builder.CreateZExt(operand, builder.getInt32Ty());
      }
      builder.CreateAlignedStore(operand, registerAt(offset), Align(1));
      offset += layout.getTypeStoreSize(operand->getType());
    }
    Site site;
    site.intrinsic = &findIntrinsic(name, offset);
    callHook("callIntrinsic", builder.getVoidTy(), site, registers);
    if (!call.use_empty())
      loadResults(call);
  }

  /// The fields of a structure are loaded one by one, which the quick code generator can do.
  void loadResults(CallInst &call) {
    auto load = [&](Type *type, unsigned index) {
      unsigned offset = offsetof(Registers, results) + index * layout.getTypeStoreSize(type);
      return builder.CreateAlignedLoad(type, registerAt(offset), Align(1));
    };
    for (User *user : make_early_inc_range(call.users()))
      if (auto *field = dyn_cast<ExtractValueInst>(user))
        field->replaceAllUsesWith(load(field->getType(), field->getIndices().front()));
    call.replaceAllUsesWith(load(call.getType(), 0));
  }

  void placeSharedMemory() {
    bool isPlaced = false;
    for (GlobalVariable &global : make_early_inc_range(module.globals())) {
      if (global.getAddressSpace() != sharedSpace)
        continue;
      if (std::exchange(isPlaced, true))
        throw Fault("more than one array in shared memory");
      global.replaceAllUsesWith(
          ConstantExpr::getIntToPtr(builder.getInt64(SharedMemory::base), global.getType()));
      global.eraseFromParent();
    }
  }

  /// A new function sheds the GPU's calling convention and attributes.
  void moveToEntry() {
    auto *type = FunctionType::get(builder.getVoidTy(), builder.getPtrTy(), false);
    Function *entry =
        Function::Create(type, Function::ExternalLinkage, /*AddrSpace=*/0, entryName, &module);
    entry->setDoesNotThrow();
    entry->splice(entry->end(), &kernel);
    builder.SetInsertPoint(entry->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    for (auto [argument, parameter] : zip(kernel.args(), interface.parameters)) {
      Value *at =
          builder.CreateConstGEP1_32(builder.getInt8Ty(), entry->getArg(0), parameter.offset);
      argument.replaceAllUsesWith(builder.CreateAlignedLoad(argument.getType(), at, Align(1)));
    }
    for (Function &other : module)
      if (&other != entry)
        other.deleteBody();
  }

  Function &kernel;
  Module &module;
  const DataLayout &layout;
  const Interface &interface;
  std::deque<Site> &sites;
  IRBuilder<> builder;
  LoopInfo loops;
  DenseMap<Loop *, Value *> iterations;
  Value *registers = nullptr;
  unsigned position = 0;
};

} // namespace

void translate(Function &kernel, const Interface &interface, bool countsIterations,
               std::deque<Site> &sites) {
  Translator(kernel, interface, sites).run(countsIterations);
}

} // namespace corbel::emulator
