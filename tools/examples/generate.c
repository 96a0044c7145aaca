// Continues some prompts of token ids, all at once: generate MODEL COUNT 1,2,3 4,5 ...
// For each new token it prints the prompt's number, the token and its log-probability.

#include <corbel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(corbel_status status) {
  if (status != CORBEL_OK) {
    fprintf(stderr, "error: %s\n", corbel_last_error());
    exit(1);
  }
}

static void submit(corbel_generator *generator, char *list, size_t count) {
  int32_t *prompt = malloc((strlen(list) + 1) * sizeof(*prompt));
  corbel_request request = {.struct_size = sizeof(request),
                            .prompt = prompt,
                            .flags = CORBEL_REQUEST_LOG_PROBABILITIES,
                            .max_tokens = count};
  for (char *id = strtok(list, ","); prompt && id; id = strtok(NULL, ","))
    prompt[request.prompt_length++] = (int32_t)strtol(id, NULL, 10);
  uint64_t number = 0;
  check(corbel_generator_submit(generator, &request, &number));
  free(prompt);
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: %s MODEL COUNT ID,ID... [ID,ID...]...\n", argv[0]);
    return 2;
  }
  corbel_model *model = NULL;
  corbel_model_options options = {.struct_size = sizeof(options), .flags = CORBEL_MODEL_GENERATE};
  check(corbel_model_load(argv[1], &options, &model));
  corbel_generator *generator = NULL;
  check(corbel_generator_create(model, NULL, &generator));
  for (int i = 3; i < argc; ++i)
    submit(generator, argv[i], strtoul(argv[2], NULL, 10));

  for (int unfinished = argc - 3; unfinished > 0;) {
    size_t events = 0;
    check(corbel_generator_step(generator, &events));
    for (size_t i = 0; i < events; ++i) {
      corbel_event event = {.struct_size = sizeof(event)};
      check(corbel_generator_get_event(generator, i, &event));
      printf("%d %d %.17g\n", (int)event.request, event.token, event.log_probability);
      unfinished -= event.finish != CORBEL_FINISH_NONE;
    }
  }
  corbel_generator_release(generator);
  corbel_model_release(model);
  return 0;
}
