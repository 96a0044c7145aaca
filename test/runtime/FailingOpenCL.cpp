// An OpenCL library that passes each call on to the real one, but for the call that
// CORBEL_EMULATOR_FAIL names, as the GPU emulator has it.

#include "runtime/drivers/opencl/Library.h"
#include "test/emulator/api/PlannedFailure.h"

#include <dlfcn.h>
#include <tuple>

namespace {

template <const char *Name, typename Function> struct Forwarder;

template <const char *Name, typename Result, typename... Arguments>
struct Forwarder<Name, Result(Arguments...)> {
  static Result call(Arguments... arguments) {
    static void *real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), Name);
    static uint64_t calls = 0;
    if (!corbel::emulator::isPlannedToFail(Name, ++calls))
      return reinterpret_cast<Result (*)(Arguments...)>(real)(arguments...);
    if constexpr (std::is_pointer_v<Result>) {
      *std::get<sizeof...(Arguments) - 1>(std::tie(arguments...)) = CL_OUT_OF_RESOURCES;
      return nullptr;
    } else {
      return CL_OUT_OF_RESOURCES;
    }
  }
};

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declared name.
#define CORBEL_FORWARD(function)                                                                   \
  constexpr char function##Name[] = #function;                                                     \
  extern "C" decltype(&function) function##Resolver() {                                            \
    return Forwarder<function##Name, decltype(function)>::call;                                    \
  }                                                                                                \
  extern "C" [[gnu::ifunc(#function "Resolver")]] decltype(function) function;
CORBEL_OPENCL_FUNCTIONS(CORBEL_FORWARD)
// NOLINTEND(bugprone-macro-parentheses)
