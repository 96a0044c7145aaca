// An archive of two objects: the kernels, and the plan with the weights.

#include "targets/cpu/library/StaticLibrary.h"

#include "runtime/artifact/ArtifactFile.h"
#include "runtime/platform/AtomicFile.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/Error.h"
#include "targets/cpu/CPUTarget.h"
#include "targets/cpu/library/PlanCode.h"

#include "llvm/IR/Module.h"
#include "llvm/Object/ArchiveWriter.h"

#include <filesystem>

using namespace llvm;

namespace corbel::cpu {
namespace {

/// A program's code must reach all its data with 32-bit offsets.
constexpr uint64_t maxWeightBytes = 2'000'000'000;

/// The part of the artifact that has all the weights.
artifact::Extent weightsOf(const artifact::PlanT &plan) {
  uint64_t begin = UINT64_MAX, end = 0;
  for (const auto &buffer : plan.buffers)
    if (buffer->kind == artifact::BufferKind::Weight && buffer->extent.size() != 0) {
      begin = std::min(begin, buffer->extent.offset());
      end = std::max(end, buffer->extent.offset() + buffer->extent.size());
    }
  return end == 0 ? artifact::Extent() : artifact::Extent(begin, end - begin);
}

/// The assembler reads the bytes itself. As a constant of the IR they would be hashed and copied.
std::string includeBytes(StringRef symbol, StringRef file, artifact::Extent extent) {
  std::string text;
  raw_string_ostream os(text);
  os << ".pushsection .rodata." << symbol << ",\"a\"\n.balign " << runtime::bufferAlignment
     << "\n.globl " << symbol << "\n"
     << symbol << ":\n.incbin \"";
  for (unsigned char byte : file)
    os << format("\\%03o", byte);
  os << "\", " << extent.offset() << ", " << extent.size() << "\n.popsection\n";
  return text;
}

std::string compilePlan(const Interface &interface, const std::string &artifact) {
  artifact::Extent extent = weightsOf(interface.plan);
  if (extent.size() > maxWeightBytes)
    throw runtime::Error(CORBEL_ERROR_ARGUMENT, "the weights take ", extent.size(),
                         " bytes, and a static library holds ", maxWeightBytes,
                         " at most; compile an artifact, and link libcorbel");
  LLVMContext context;
  Module module(interface.name, context);
  std::string weights = interface.name + "_weights";
  module.setModuleInlineAsm(includeBytes(weights, artifact, extent));
  emitPlan(module, interface, weights, extent.offset());
  return compileModule(module, backendFor(interface.variant.target), CodeForm::Relocatable);
}

class FileStream : public raw_ostream {
public:
  explicit FileStream(platform::AtomicFile &file) : raw_ostream(/*unbuffered=*/true), file(file) {}

  /// LLVM cannot be thrown through.
  std::exception_ptr failure;

private:
  void write_impl(const char *data, size_t size) override try {
    file.append(std::as_bytes(std::span(data, size)));
  } catch (...) {
    failure = std::current_exception();
  }
  uint64_t current_pos() const override { return file.size(); }

  platform::AtomicFile &file;
};

} // namespace

void nameKernels(mlir::ModuleOp module, const Library &library) {
  mlir::SymbolTableCollection tables;
  mlir::SymbolUserMap users(tables, module);
  for (auto kernel : module.getOps<mlir::func::FuncOp>()) {
    auto name = mlir::StringAttr::get(module.getContext(), library.name + "_" + kernel.getName());
    users.replaceAllUsesWith(kernel, name);
    kernel.setSymNameAttr(name);
  }
}

Error writeStaticLibrary(const std::string &artifact, const Library &library) try {
  artifact::ArtifactFile file(artifact, /*checkWeights=*/false);
  const artifact::VariantT &variant = *file.table().variants.front();
  Interface interface(library.name, *file.table().entryPoints.front(), variant);

  platform::AtomicFile archive(library.path),
      header(std::filesystem::path(library.path).replace_filename(library.name + ".h"));
  std::string text = interface.header(std::filesystem::path(library.model).filename().string());
  header.append(std::as_bytes(std::span(text)));

  std::string plan = compilePlan(interface, artifact);
  std::span code = file.code(variant);
  StringRef kernels(reinterpret_cast<const char *>(code.data()), code.size());
  std::array members = {NewArchiveMember(MemoryBufferRef(plan, "plan.o")),
                        NewArchiveMember(MemoryBufferRef(kernels, "kernels.o"))};
  FileStream stream(archive);
  if (Error error = writeArchiveToStream(stream, members, SymtabWritingMode::NormalSymtab,
                                         object::Archive::K_GNU, /*Deterministic=*/true,
                                         /*Thin=*/false))
    return error;
  if (stream.failure)
    std::rethrow_exception(stream.failure);
  archive.commit();
  header.commit();
  return Error::success();
} catch (const runtime::Error &error) {
  return createStringError(error.what());
}

} // namespace corbel::cpu
