// Runs a model that takes one float32 [1, 4] input, and prints its first output.
#include <corbel.h>
#include <stdio.h>

int main(int argc, char **argv) {
  const int64_t dims[] = {1, 4};
  const float values[] = {1, 2, 3, 4};
  corbel_tensor input = {sizeof input, CORBEL_FLOAT32, 2, dims, values, sizeof values};
  corbel_tensor output = {sizeof output};
  corbel_model *model = NULL;
  corbel_session *session = NULL;

  int failed = corbel_model_load(argc > 1 ? argv[1] : "model.corbel", NULL, &model) ||
               corbel_session_create(model, NULL, &session) ||
               corbel_session_set_input(session, 0, &input) || corbel_session_run(session) ||
               corbel_session_get_output(session, 0, &output);
  if (failed)
    fprintf(stderr, "error: %s\n", corbel_last_error());
  else if (output.type == CORBEL_FLOAT32)
    for (size_t i = 0; i < output.bytes / sizeof(float); ++i)
      printf("%g\n", ((const float *)output.data)[i]);

  corbel_session_release(session);
  corbel_model_release(model);
  return failed;
}
