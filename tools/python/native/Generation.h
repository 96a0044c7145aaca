// The generator, and what an artifact says of its language model.

#pragma once

#include "tools/python/native/Runner.h"

namespace corbel::python {

void defineGeneration(nb::module_ &module, nb::class_<Model> &artifact);

} // namespace corbel::python
