/* Two stages in plain C that share all their functions, and differ only in their user data. */
#include <midad/abi.h>
#include <string.h>

static const midad_host* host;

static const midad_value* create_string(uint32_t kind, const char* text) {
  const midad_value description = {
      .size = sizeof description, .kind = kind, .count = strlen(text), .data = (void*)text};
  return host->create(&description, NULL, NULL);
}

static const midad_value* create_instance(void* user_data, const midad_value* parameters, void** self) {
  (void)parameters;
  *self = user_data;
  return NULL;
}

static const midad_value* call_stage(void* self, const midad_value* const* inputs, size_t count, uint64_t seed) {
  (void)inputs, (void)count, (void)seed;
  return create_string(MIDAD_TEXT, self);
}

const midad_plugin* midad_plugin_entry(const midad_host* host_table) {
  static const char* const names[] = {"probe.first", "probe.second"};
  static char texts[][12] = {"first data", "second data"};
  static midad_stage stages[2];
  static const midad_stage* const stage_pointers[] = {&stages[0], &stages[1]};
  static const midad_plugin plugin = {sizeof plugin, MIDAD_ABI_VERSION, 2, stage_pointers};
  host = host_table;
  for (size_t i = 0; i < 2; ++i) {
    stages[i] = (midad_stage){.size = sizeof(midad_stage),
                              .name = names[i],
                              .summary = "Returns its user data.",
                              .inputs = "image",
                              .output = "text",
                              .call = call_stage,
                              .user_data = texts[i],
                              .create_instance = create_instance};
  }
  return &plugin;
}
