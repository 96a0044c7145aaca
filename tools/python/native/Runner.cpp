// Runs a model on Python's values, for any number of threads at once.

#include "tools/python/native/Runner.h"

#include <algorithm>
#include <deque>
#include <numpy/arrayobject.h>

namespace corbel::python {

static_assert(std::is_same_v<npy_intp, int64_t>, "NumPy's dimensions are passed on as they are");

static PyArrayObject *asArray(nb::handle value) {
  return reinterpret_cast<PyArrayObject *>(value.ptr());
}

static PyArray_Descr *asDescriptor(nb::handle dtype) {
  return reinterpret_cast<PyArray_Descr *>(dtype.ptr());
}

static corbel_tensor viewOf(PyArrayObject *array, corbel_type type) {
  return {sizeof(corbel_tensor),       type,
          size_t(PyArray_NDIM(array)), PyArray_DIMS(array),
          PyArray_DATA(array),         size_t(PyArray_NBYTES(array))};
}

static nb::tuple shapeOf(const corbel_tensor &tensor) {
  nb::list shape;
  for (int64_t size : std::span(tensor.dims, tensor.rank))
    shape.append(size);
  return nb::tuple(shape);
}

namespace {

/// An `Encoded` of corbel/_values.py, as the C API takes it. It points into that object.
class Encoded {
public:
  explicit Encoded(nb::handle encoded) {
    for (nb::handle size : encoded.attr("shape"))
      dims.push_back(nb::cast<int64_t>(size));
    tensor = {sizeof(tensor), nb::cast<corbel_type>(encoded.attr("type")), dims.size(),
              dims.data()};
    nb::object data = encoded.attr("data");
    if (PyArray_Check(data.ptr())) {
      tensor.data = PyArray_DATA(asArray(data));
      tensor.bytes = PyArray_NBYTES(asArray(data));
    } else if (nb::isinstance<nb::list>(data)) {
      for (nb::handle string : data)
        strings.push_back({nb::borrow<nb::bytes>(string).c_str(), nb::len(string)});
      tensor.data = strings.data();
      tensor.bytes = std::span(strings).size_bytes();
    } else {
      isOnDevice = true;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has addresses as numbers.
      tensor.data = reinterpret_cast<void *>(nb::cast<uintptr_t>(data.attr("address")));
      tensor.bytes = nb::cast<size_t>(data.attr("nbytes"));
    }
  }

  void *data() const { return const_cast<void *>(tensor.data); }

  corbel_tensor tensor;
  bool isOnDevice = false;

private:
  std::vector<int64_t> dims;
  std::vector<corbel_string> strings;
};

} // namespace

/// One run, which has a slot to itself.
class Runner::Call {
public:
  explicit Call(Runner &runner) : runner(runner), slot(runner.freeSlot()), session(slot.session) {
    slot.results.resize(runner.outputs.size());
    slot.isBusy = true;
  }

  ~Call() {
    // Freeing an object can run Python code, and so let another thread look for a slot.
    slot.borrowed.clear();
    slot.results.clear();
    slot.isBusy = false;
  }

  /// Sets every input, since the session still points to those of the call before.
  void setInputs(nb::handle feeds) {
    bool isOrdered = PyTuple_Check(feeds.ptr());
    size_t given = nb::len(feeds), used = 0;
    for (size_t index = 0; index < runner.inputs.size(); ++index) {
      const Port &port = runner.inputs[index];
      PyObject *value = !isOrdered      ? PyDict_GetItem(feeds.ptr(), port.name.ptr())
                        : index < given ? PyTuple_GetItem(feeds.ptr(), Py_ssize_t(index))
                                        : nullptr;
      used += value != nullptr;
      if (!value && !(port.flags & CORBEL_VALUE_OPTIONAL))
        runner.codec.attr("refuse_feeds")(feeds);
      setInput(index, value ? nb::handle(value) : nb::none());
    }
    if (used != given)
      runner.codec.attr("refuse_feeds")(feeds);
  }

  /// Makes an array for each output that the kernels can write to one, unless `out` has memory.
  void placeOutputs(nb::handle out) {
    session.prepare();
    for (size_t index = 0; index < runner.outputs.size(); ++index) {
      session.setOutputBuffer(index, {});
      const Port &port = runner.outputs[index];
      bool isGiven = !out.is_none() && PyDict_GetItem(out.ptr(), port.name.ptr());
      if (isGiven || port.dtype.is_none() || port.flags != 0)
        continue;
      corbel_tensor tensor = session.output(index);
      if (std::ranges::count(std::span(tensor.dims, tensor.rank), -1) != 0)
        continue;
      slot.results[index] = newArray(port, tensor);
      auto *data = static_cast<std::byte *>(PyArray_DATA(asArray(slot.results[index])));
      session.setOutputBuffer(index, {data, tensor.bytes});
    }
    if (!out.is_none())
      for (auto [name, value] : nb::borrow<nb::dict>(out))
        useAsOutput(findOutput(name), value);
  }

  void run(nb::handle out) {
    Exception::check(withoutGIL([&] { return corbel_session_run(session.get()); }));
    // Sizes that depend on data are known only now.
    if (!out.is_none())
      for (auto [name, value] : nb::borrow<nb::dict>(out))
        encodeOutput(findOutput(name), value);
    if (!runner.trace.is_none())
      runner.trace.attr("append")(steps());
  }

  nb::list collect(nb::handle names) {
    nb::list results;
    if (names.is_none())
      for (size_t index = 0; index < runner.outputs.size(); ++index)
        results.append(result(index));
    else
      for (nb::handle name : names)
        results.append(result(findOutput(name)));
    return results;
  }

private:
  nb::handle keep(nb::object value) { return slot.borrowed.emplace_back(std::move(value)); }

  static bool isReady(nb::handle value, const Port &port) {
    return PyArray_Check(value.ptr()) && PyArray_ISCARRAY_RO(asArray(value)) &&
           PyArray_DESCR(asArray(value)) == asDescriptor(port.dtype);
  }

  /// DLPack's producers order their work before the default stream's.
  Memory wrap(const Encoded &encoded) {
    session.setStream(nullptr);
    return {runner.model, encoded.data(), encoded.tensor.bytes};
  }

  void setInput(size_t index, nb::handle value) {
    const Port &port = runner.inputs[index];
    if (isReady(keep(nb::borrow(value)), port))
      return session.setInput(index, viewOf(asArray(value), port.type));

    nb::handle converted = keep(runner.codec.attr("encode_input")(index, value));
    if (converted.is_none())
      return session.setInputNone(index);
    if (nb::isinstance<nb::list>(converted)) {
      std::deque<Encoded> elements;
      std::vector<corbel_tensor> tensors;
      for (nb::handle element : converted)
        tensors.push_back(elements.emplace_back(element).tensor);
      return session.setInputSequence(index, tensors);
    }
    Encoded encoded(converted);
    if (encoded.isOnDevice)
      session.setInputMemory(index, encoded.tensor, wrap(encoded));
    else
      session.setInput(index, encoded.tensor);
  }

  size_t findOutput(nb::handle name) const {
    PyObject *index = PyDict_GetItem(runner.outputIndices.ptr(), name.ptr());
    if (!index)
      runner.codec.attr("refuse_output")(name);
    return nb::cast<size_t>(nb::handle(index));
  }

  /// Raises unless `value` can hold the output, as far as its shape is known.
  nb::object encodeOutput(size_t index, nb::handle value) const {
    nb::object shape = nb::none();
    if (runner.outputs[index].flags == 0)
      shape = shapeOf(session.output(index));
    return runner.codec.attr("encode_output")(index, value, shape);
  }

  void useAsOutput(size_t index, nb::handle value) {
    slot.results[index] = nb::borrow(value);
    Encoded encoded(keep(encodeOutput(index, value)));
    if (encoded.isOnDevice) {
      Memory memory = wrap(encoded);
      session.setOutputMemory(index, memory);
    } else {
      session.setOutputBuffer(index,
                              {static_cast<std::byte *>(encoded.data()), encoded.tensor.bytes});
    }
  }

  static nb::object newArray(const Port &port, const corbel_tensor &tensor) {
    PyObject *array =
        PyArray_NewFromDescr(&PyArray_Type, asDescriptor(port.dtype.inc_ref()), int(tensor.rank),
                             tensor.dims, nullptr, nullptr, 0, nullptr);
    if (!array)
      throw nb::python_error();
    return nb::steal(array);
  }

  /// A copy of a tensor that the session owns.
  nb::object decode(size_t index, const corbel_tensor &tensor) const {
    nb::object data;
    if (tensor.type == CORBEL_STRING) {
      nb::list strings;
      for (corbel_string string : std::span(static_cast<const corbel_string *>(tensor.data),
                                            tensor.bytes / sizeof(corbel_string)))
        strings.append(nb::bytes(string.data, string.length));
      data = strings;
    } else {
      data = nb::bytearray(tensor.data, tensor.bytes);
    }
    return runner.codec.attr("decode_output")(index, shapeOf(tensor), data);
  }

  nb::object result(size_t index) const {
    if (slot.results[index].is_valid())
      return slot.results[index];
    corbel_value_info info = session.outputInfo(index);
    if (!info.has_value)
      return nb::none();
    if (!(runner.outputs[index].flags & CORBEL_VALUE_SEQUENCE))
      return decode(index, session.output(index));
    nb::list elements;
    for (size_t position = 0; position < info.tensor_count; ++position)
      elements.append(decode(index, session.outputElement(index, position)));
    return elements;
  }

  nb::list steps() const {
    nb::list steps;
    for (size_t index = 0; index < session.profileCount(); ++index) {
      corbel_profile_entry step = session.profile(index);
      nb::list nodes;
      for (const char *node : std::span(step.nodes, step.node_count))
        nodes.append(nb::bytes(node));
      steps.append(nb::make_tuple(step.kind, nodes, step.seconds));
    }
    return steps;
  }

  Runner &runner;
  Slot &slot;
  Session &session;
};

Runner::Runner(const Model &model, nb::object codec, size_t threads, nb::object trace)
    : model(model), codec(std::move(codec)), trace(std::move(trace)) {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
  auto describe = [&](nb::handle port, const corbel_tensor_info &info) {
    return Port{port.attr("name"), info.type, this->codec.attr("dense_dtype")(port), info.flags};
  };
  for (nb::handle port : this->codec.attr("inputs"))
    inputs.push_back(describe(port, model.input(inputs.size())));
  for (nb::handle port : this->codec.attr("outputs")) {
    outputIndices[port.attr("name")] = outputs.size();
    outputs.push_back(describe(port, model.output(outputs.size())));
  }
  addSlot(threads);
}

Runner::Slot &Runner::addSlot(size_t threads) {
  uint64_t flags = trace.is_none() ? 0 : CORBEL_SESSION_PROFILE;
  return *slots.emplace_back(
      std::make_unique<Slot>(Session(model, {.threads = threads, .flags = flags})));
}

/// The nth of the calls that overlap gets an nth of the threads, so that many callers do not each
/// start as many as there are cores.
Runner::Slot &Runner::freeSlot() {
  auto free = std::ranges::find_if(slots, [](const auto &slot) { return !slot->isBusy; });
  return free != slots.end() ? **free
                             : addSlot(std::max<size_t>(1, threadCount() / (slots.size() + 1)));
}

nb::list Runner::run(nb::handle names, nb::handle feeds, nb::handle out) {
  if (!PyDict_Check(feeds.ptr()) && !PyTuple_Check(feeds.ptr()))
    return run(names, codec.attr("as_dict")(feeds), out);
  Call call(*this);
  call.setInputs(feeds);
  call.placeOutputs(out);
  call.run(out);
  return call.collect(names);
}

} // namespace corbel::python
