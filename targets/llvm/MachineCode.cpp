// From the LLVM dialect to machine code, and from objects to one shared object.

#include "targets/llvm/MachineCode.h"

#include "targets/llvm/TemporaryFolder.h"

#include "lld/Common/Driver.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace corbel {
namespace {

/// Tiling has done the unrolling and vectorising, and -O2 would take three times as long to find
/// nothing more. What is left is to share and hoist address arithmetic.
constexpr StringLiteral optimisations =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm,loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "simplifycfg)";

std::unique_ptr<TargetMachine> createTargetMachine(const Backend &backend) {
  static const bool initialized = [] {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
    InitializeAllAsmPrinters();
    InitializeAllAsmParsers();
    return true;
  }();
  (void)initialized;
  Triple triple(backend.triple);
  std::string unused;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, backend.processor, backend.features, llvm::TargetOptions(),
                                Reloc::PIC_));
}

void optimise(Module &module, TargetMachine &target) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager calls;
  ModuleAnalysisManager modules;
  PassBuilder builder(&target);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, optimisations));
  passes.run(module, modules);
}

void divideByLane(Instruction &quotient) {
  IRBuilder<> b(&quotient);
  Value *whole = PoisonValue::get(quotient.getType());
  for (uint64_t lane : seq(cast<FixedVectorType>(quotient.getType())->getNumElements())) {
    Value *x = b.CreateExtractElement(quotient.getOperand(0), lane);
    Value *y = b.CreateExtractElement(quotient.getOperand(1), lane);
    whole = b.CreateInsertElement(whole, b.CreateFDivFMF(x, y, &quotient), lane);
  }
  quotient.replaceAllUsesWith(whole);
  quotient.eraseFromParent();
}

/// LLVM 22's instruction selection takes a lane of 0 / 0 for zero, and then drops a select that
/// replaces it with zero, as padding does. A fence hides the divisor's lanes, and costs nothing.
/// AMD's backend fails on fences, but GPUs divide a lane at a time in any case.
void protectQuotients(Module &module) {
  for (Function &function : module)
    for (Instruction &quotient : make_early_inc_range(instructions(function))) {
      if (quotient.getOpcode() != Instruction::FDiv || !quotient.getType()->isVectorTy() ||
          PatternMatch::match(quotient.getOperand(1), PatternMatch::m_NonZeroFP()))
        continue;
      if (module.getTargetTriple().isGPU())
        divideByLane(quotient);
      else
        quotient.setOperand(1, IRBuilder<>(&quotient).CreateArithmeticFence(quotient.getOperand(1),
                                                                            quotient.getType()));
    }
}

} // namespace

std::string compileModule(Module &module, const Backend &backend, CodeForm form,
                          std::string *bitcode) {
  std::unique_ptr<TargetMachine> target = createTargetMachine(backend);
  module.setTargetTriple(target->getTargetTriple());
  module.setDataLayout(target->createDataLayout());
  for (const auto &[name, value] : backend.moduleFlags)
    module.addModuleFlag(Module::Error, name, value);
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.addFnAttr("no-builtins");
    backend.annotate(function);
  }
  optimise(module, *target);
  if (bitcode) {
    raw_string_ostream os(*bitcode);
    WriteBitcodeToFile(module, os);
  }
  protectQuotients(module);

  SmallString<0> output;
  raw_svector_ostream os(output);
  if (form == CodeForm::LLVM) {
    os << module;
  } else {
    legacy::PassManager passes;
    target->addPassesToEmitFile(passes, os, nullptr,
                                form == CodeForm::Assembly ? CodeGenFileType::AssemblyFile
                                                           : CodeGenFileType::ObjectFile);
    passes.run(module);
  }
  return std::string(output);
}

SmallVector<mlir::ModuleOp> isolateKernels(mlir::ModuleOp kernels) {
  auto b = mlir::OpBuilder::atBlockEnd(kernels.getBody());
  SmallVector<mlir::ModuleOp> modules;
  for (auto kernel : to_vector(kernels.getOps<mlir::func::FuncOp>())) {
    mlir::Block *body = modules.emplace_back(mlir::ModuleOp::create(b, kernel.getLoc())).getBody();
    kernel->moveBefore(body, body->end());
  }
  if (modules.empty())
    modules.push_back(mlir::ModuleOp::create(b, kernels.getLoc()));
  return modules;
}

Expected<Compiled> compileModules(ArrayRef<mlir::ModuleOp> modules, const Backend &backend,
                                  CodeForm form, function_ref<void()> moduleDone) {
  mlir::MLIRContext *context = modules.front()->getContext();
  mlir::registerBuiltinDialectTranslation(*context);
  mlir::registerLLVMDialectTranslation(*context);

  Compiled compiled;
  compiled.outputs.resize(modules.size());
  compiled.bitcode.resize(modules.size());
  auto compile = [&](size_t i) {
    LLVMContext own;
    std::unique_ptr<Module> module = mlir::translateModuleToLLVMIR(modules[i], own, "corbel");
    if (module)
      compiled.outputs[i] = compileModule(*module, backend, form,
                                          backend.keepsBitcode ? &compiled.bitcode[i] : nullptr);
    moduleDone();
    return success(module != nullptr);
  };
  if (failed(mlir::failableParallelForEachN(context, 0, modules.size(), compile)))
    return createStringError("internal error: a kernel could not be translated to LLVM IR");
  return compiled;
}

Expected<std::string> linkObjects(ArrayRef<std::string> objects, CodeForm form) {
  TemporaryFolder folder;
  if (Error error = folder.create())
    return error;
  std::vector<std::string> arguments = {"ld.lld",      "-z", "noexecstack",
                                        "--threads=1", "-o", folder.path("kernels")};
  if (form == CodeForm::Relocatable)
    arguments.emplace_back("--relocatable");
  else
    append_values(arguments, "-shared", "-z", "defs");
  for (auto [number, object] : enumerate(objects)) {
    std::string name = std::to_string(number) + ".o";
    arguments.push_back(folder.path(name));
    if (Error error = folder.write(name, object))
      return error;
  }
  std::string log;
  raw_string_ostream os(log);
  auto pointers = map_to_vector(arguments, [](const std::string &text) { return text.c_str(); });
  // lld would leave the whole process with its one thread.
  SaveAndRestore threads(parallel::strategy);
  if (lld::lldMain(pointers, os, os, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return createStringError("cannot link the kernels: " + log);
  return folder.read("kernels");
}

} // namespace corbel
