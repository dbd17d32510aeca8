/* A stage in C that uses only the ABI. */
#include <midad/abi.h>

static const midad_host* host;

static const midad_value* invert_image(void* self, const midad_value* const* inputs, size_t count, uint64_t seed) {
  (void)self, (void)count, (void)seed;
  midad_value description = *inputs[0];
  description.size = sizeof description;
  description.data = NULL;
  midad_value* result = host->create(&description, NULL, NULL);
  for (size_t i = 0; result && i < result->count; ++i)
    ((uint8_t*)result->data)[i] = 255 - ((const uint8_t*)inputs[0]->data)[i];
  return result;
}

static const midad_stage stage = {.size = sizeof stage,
                                  .name = "acme.invert",
                                  .summary = "Swaps black and white.",
                                  .inputs = "image",
                                  .output = "image",
                                  .call = invert_image};
static const midad_stage* const stages[] = {&stage};
static const midad_plugin plugin = {sizeof plugin, MIDAD_ABI_VERSION, 1, stages};

const midad_plugin* midad_plugin_entry(const midad_host* services) {
  host = services;
  return &plugin;
}
