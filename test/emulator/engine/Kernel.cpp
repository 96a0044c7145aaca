// Compiles a kernel quickly at first, and well once it has run for long, and runs its workgroups.

#include "test/emulator/engine/Kernel.h"

#include "test/emulator/engine/Workgroup.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "llvm/Support/SourceMgr.h"

namespace corbel::emulator {

/// About what optimised code generation takes. A kernel gets it after running for as long.
constexpr std::chrono::microseconds optimisingTimePerInstruction{100};

namespace {

struct Parsed {
  Parsed(const std::string &ir, const std::string &name) {
    llvm::SMDiagnostic error;
    module = llvm::parseIR(llvm::MemoryBufferRef(ir, name), error, context);
    if (!module)
      throw Fault("line ", error.getLineNo(), " of the IR: ", error.getMessage().str());
    std::string complaint;
    if (llvm::raw_string_ostream out(complaint); llvm::verifyModule(*module, &out))
      throw Fault("the IR is invalid: ", complaint);
    kernel = module->getFunction(name);
    if (!kernel || kernel->isDeclaration())
      throw Fault("the IR does not define it");
  }

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
  llvm::Function *kernel;
};

} // namespace

struct Kernel::Program {
  Program(const Kernel &source, HostCode::Effort effort) try
      : Program(Parsed(source.ir, source.name), source.traffic != nullptr, effort) {
  } catch (const Fault &fault) {
    throw Fault("kernel ", source.name, ": ", fault.what());
  }

  Program(const Parsed &parsed, bool countsTraffic, HostCode::Effort effort)
      : interface(*parsed.kernel), instructions(parsed.kernel->getInstructionCount()),
        effort(effort) {
    HostCode::retarget(*parsed.module);
    translate(*parsed.kernel, interface, countsTraffic, sites);
    code = std::make_unique<HostCode>(*parsed.module, effort);
  }

  Interface interface;
  unsigned instructions;
  HostCode::Effort effort;
  std::deque<Site> sites;
  std::unique_ptr<HostCode> code;
};

Kernel::Kernel(std::string ir, std::string name, Traffic *traffic)
    : ir(std::move(ir)), name(std::move(name)), traffic(traffic),
      program(std::make_unique<Program>(*this, HostCode::Effort::Quick)) {}

Kernel::~Kernel() = default;

const Interface &Kernel::getInterface() const { return program->interface; }

std::string Kernel::describe(const Site &site) const {
  Parsed parsed(ir, name);
  std::string text;
  llvm::raw_string_ostream(text) << *std::next(llvm::inst_begin(parsed.kernel), site.position);
  return llvm::StringRef(text).trim().str();
}

void Kernel::run(const Launch &launch, const GlobalMemory &memory) {
  static unsigned launches = 0;
  ++launches;
  auto isBackwards = [&](unsigned turn) {
    return launch.order == Order::Alternating ? turn % 2 == 1 : launch.order == Order::Backwards;
  };

  Workgroup workgroup({memory, launch.device, launch.arguments.data(), launch.threads,
                       getInterface().chip.waveSize,
                       getInterface().staticSharedBytes + launch.dynamicSharedBytes, traffic});
  for (unsigned i = 0; i < launch.workgroups; ++i) {
    if (program->effort == HostCode::Effort::Quick &&
        timeRun > program->instructions * optimisingTimePerInstruction)
      program = std::make_unique<Program>(*this, HostCode::Effort::Optimised);
    unsigned id = isBackwards(launches) ? launch.workgroups - 1 - i : i;
    auto entry = reinterpret_cast<Workgroup::Entry>(program->code->getEntry());
    auto start = std::chrono::steady_clock::now();
    if (auto fault = workgroup.run(entry, id, isBackwards(launches + id)))
      throw Fault("kernel ", name, ", workgroup ", id, ", thread ", fault->thread, ": ",
                  fault->message, fault->site ? "\n  at " + describe(*fault->site) : "");
    timeRun += std::chrono::steady_clock::now() - start;
  }
}

} // namespace corbel::emulator
