// From the LLVM dialect to x86-64 code, and from objects to one shared object.

#include "targets/cpu/MachineCode.h"

#include "lld/Common/Driver.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace corbel::cpu {
namespace {

/// Tiling has done the unrolling and vectorising, and -O2 would take three times as long to find
/// nothing more. What is left is to share and hoist address arithmetic.
constexpr StringLiteral optimisations =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm,loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "simplifycfg)";

std::unique_ptr<TargetMachine> createTargetMachine(const Machine &machine) {
  static const bool initialized = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    return true;
  }();
  (void)initialized;
  Triple triple("x86_64-unknown-linux-gnu");
  std::string unused;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, machine.level(),
                                machine.vnni.empty() ? "" : "+" + machine.vnni.str(),
                                llvm::TargetOptions(), Reloc::PIC_));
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

} // namespace

Expected<std::string> compileModule(mlir::ModuleOp source, const Machine &machine, CodeForm form) {
  LLVMContext context;
  std::unique_ptr<Module> module = mlir::translateModuleToLLVMIR(source, context, "corbel");
  if (!module)
    return createStringError("internal error: a kernel could not be translated to LLVM IR");
  std::unique_ptr<TargetMachine> target = createTargetMachine(machine);
  module->setTargetTriple(target->getTargetTriple());
  module->setDataLayout(target->createDataLayout());
  for (Function &function : *module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.addFnAttr("no-builtins");
    function.addFnAttr("prefer-vector-width", std::to_string(8 * machine.vectorBytes));
  }
  optimise(*module, *target);

  SmallString<0> output;
  raw_svector_ostream os(output);
  if (form == CodeForm::LLVM) {
    os << *module;
  } else {
    legacy::PassManager passes;
    target->addPassesToEmitFile(passes, os, nullptr,
                                form == CodeForm::Assembly ? CodeGenFileType::AssemblyFile
                                                           : CodeGenFileType::ObjectFile);
    passes.run(*module);
  }
  return std::string(output);
}

Expected<std::string> linkSharedObject(ArrayRef<std::string> objects) {
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("corbel", folder))
    return createStringError("cannot make a temporary folder (" + error.message() +
                             "); set TMPDIR");
  scope_exit cleanUp([&] { std::ignore = sys::fs::remove_directories(folder); });

  std::string output = (folder + "/kernels.so").str();
  std::vector<std::string> arguments = {"ld.lld",      "-shared",     "-z", "defs", "-z",
                                        "noexecstack", "--threads=1", "-o", output};
  for (auto [number, object] : enumerate(objects)) {
    arguments.push_back((folder + "/" + Twine(number) + ".o").str());
    if (Error error = writeToOutput(arguments.back(), [&](raw_ostream &os) {
          os << object;
          return Error::success();
        }))
      return error;
  }
  std::string log;
  raw_string_ostream os(log);
  auto pointers = map_to_vector(arguments, [](const std::string &text) { return text.c_str(); });
  if (lld::lldMain(pointers, os, os, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return createStringError("cannot link the kernels: " + log);
  auto linked = MemoryBuffer::getFile(output);
  if (!linked)
    return createFileError(output, linked.getError());
  return (*linked)->getBuffer().str();
}

} // namespace corbel::cpu
