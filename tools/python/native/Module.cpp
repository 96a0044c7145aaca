// The module corbel._native, which corbel/_native.pyi describes. Text crosses as bytes, since names
// and paths need not be UTF-8.

#include "runtime/drivers/Driver.h"
#include "tools/python/native/Generation.h"

#include <nanobind/ndarray.h>

using namespace nanobind::literals;

namespace corbel::python {
namespace {

void raiseInPython(const std::exception_ptr &thrown, void *) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Exception &error) {
    nb::object raised = nb::module_::import_("corbel._errors")
                            .attr("from_status")(int(error.status), nb::bytes(error.what()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void load(Model *self, const nb::bytes &path, const nb::bytes &device, bool checkWeights,
          bool generates) {
  std::string file = path.c_str();
  corbel_model_options options = {.device = device.size() != 0 ? device.c_str() : nullptr,
                                  .flags = (checkWeights ? 0 : CORBEL_MODEL_SKIP_WEIGHT_CHECKSUMS) |
                                           (generates ? CORBEL_MODEL_GENERATE : 0)};
  std::exception_ptr failure = withoutGIL([&] {
    try {
      new (self) Model(file, options);
    } catch (...) {
      return std::current_exception();
    }
    return std::exception_ptr();
  });
  if (failure)
    std::rethrow_exception(failure);
}

template <auto count, auto get> nb::list describePorts(const Model &model) {
  nb::list ports;
  for (size_t index = 0; index < (model.*count)(); ++index) {
    corbel_tensor_info port = (model.*get)(index);
    nb::list shape;
    for (size_t axis = 0; axis < port.rank; ++axis)
      shape.append(port.dims[axis] >= 0 ? nb::cast(port.dims[axis])
                                        : nb::object(nb::bytes(port.dim_names[axis])));
    ports.append(nb::make_tuple(nb::bytes(port.name, port.name_length), port.type, shape,
                                bool(port.flags & CORBEL_VALUE_SEQUENCE),
                                bool(port.flags & CORBEL_VALUE_OPTIONAL)));
  }
  return ports;
}

nb::list metadataOf(const Model &model) {
  nb::list entries;
  for (size_t index = 0; index < corbel_model_metadata_count(model.get()); ++index) {
    const char *key = nullptr, *value = nullptr;
    Exception::check(corbel_model_get_metadata(model.get(), index, &key, &value));
    entries.append(nb::make_tuple(nb::bytes(key), nb::bytes(value)));
  }
  return entries;
}

/// The C API would open every driver, and OpenCL's can take a second.
nb::list listDevices(const char *driverName) {
  std::vector<runtime::Driver> wanted;
  for (const runtime::Driver &driver : runtime::drivers())
    if (!*driverName || std::string_view(driver.name) == driverName)
      wanted.push_back(driver);
  nb::list devices;
  for (const runtime::Device *device : runtime::devices(wanted)) {
    corbel_device_info info = device->info();
    devices.append(nb::make_tuple(info.name, info.driver, nb::bytes(info.description), info.target,
                                  info.memory_bytes, info.compute_units));
  }
  return devices;
}

template <typename Array> nb::object describeDLPack(nb::handle value) {
  Array array;
  if (!nb::try_cast(value, array, /*convert=*/false))
    return nb::none();
  nb::list shape, strides;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.append(array.shape(axis));
    strides.append(array.stride(axis));
  }
  nb::capsule owner(new Array(array),
                    [](void *held) noexcept { delete static_cast<Array *>(held); });
  return nb::make_tuple(reinterpret_cast<uintptr_t>(array.data()),
                        nb::make_tuple(array.dtype().code, array.dtype().bits), shape, strides,
                        nb::make_tuple(array.device_type(), array.device_id()), owner);
}

void readState(Runner &runner, size_t index,
               const nb::ndarray<nb::c_contig, nb::device::cpu> &into) {
  runner.firstSession().readState(index, {static_cast<std::byte *>(into.data()), into.nbytes()});
}

void writeState(Runner &runner, size_t index,
                const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu> &from) {
  runner.firstSession().writeState(index,
                                   {static_cast<const std::byte *>(from.data()), from.nbytes()});
}

void define(nb::module_ &module) {
  // A daemon thread may well hold a model when the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raiseInPython);

  module.attr("version") = corbel_version();
  module.def("devices", listDevices);
  module.def("import_dlpack", [](nb::handle value, bool isWritten) {
    return isWritten ? describeDLPack<nb::ndarray<>>(value)
                     : describeDLPack<nb::ndarray<nb::ro>>(value);
  });

  nb::class_<Model> artifact(module, "Artifact");
  artifact.def("__init__", load)
      .def("device", &Model::device)
      .def("target", &Model::target)
      .def("metadata", metadataOf)
      .def("inputs", describePorts<&Model::inputCount, &Model::input>)
      .def("outputs", describePorts<&Model::outputCount, &Model::output>)
      .def("states", describePorts<&Model::stateCount, &Model::state>);
  defineGeneration(module, artifact);

  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const Model &, nb::object, size_t, nb::object>(), "artifact"_a, "codec"_a,
           "threads"_a, "trace"_a.none(), nb::keep_alive<1, 2>())
      .def("thread_count", &Runner::threadCount)
      .def("read_state", readState)
      .def("write_state", writeState)
      .def("run", &Runner::run, "names"_a.none(), "feeds"_a.none(), "out"_a.none());
}

} // namespace
} // namespace corbel::python

NB_MODULE(_native, module) { corbel::python::define(module); }
