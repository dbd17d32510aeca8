/* Optional interfaces of a stage, which midad_stage.get_extension returns by id. The rules of <midad/abi.h> apply.
 * `self` is the instance that create returned. The host calls one extension function of an instance at a time, on any
 * thread. Functions may be null unless they are marked as required. */
#ifndef MIDAD_EXTENSIONS_H
#define MIDAD_EXTENSIONS_H

#include <midad/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For a stage with MIDAD_READER. Its call loads the page of an entry, and may run during open and next. */
#define MIDAD_READER_EXTENSION "midad.reader/1"
typedef struct midad_reader {
  uint32_t size;
  /* The lower-case suffixes of scans and ground truth that it reads, separated by spaces, or null. The host does not
   * replace such a file with a model or a report. */
  const char* protected_suffixes;
  /* Required. Returns true to accept the file of an OpenRequest (<midad/io.hpp>). */
  const midad_value* (*open)(void* self, const midad_value* request);
  /* Required. Returns the PageEntry of the open file's next page, or nothing after the last. */
  const midad_value* (*next)(void* self);
} midad_reader;

enum midad_writer_flag {
  MIDAD_WRITES_ONE_PAGE = 1 << 0, /* a file holds one page */
  MIDAD_WRITES_AT_END = 1 << 1,   /* all output comes from end, which is called until it returns nothing */
  MIDAD_WRITES_PDFA = 1 << 2      /* the option pdfa changes the output */
};

/* For a stage with MIDAD_WRITER. For each file the host calls begin, then call for each page, then end. */
#define MIDAD_WRITER_EXTENSION "midad.writer/1"
typedef struct midad_writer {
  uint32_t size;
  uint32_t flags;
  const char* suffix;     /* required; of its files, with the dot */
  const char* media_type; /* or null */
  const char* signature;  /* text within the first 8 KiB of its files, or null */
  /* These return the bytes that start and end a file, or nothing. `options` are WriterOptions (<midad/io.hpp>). */
  const midad_value* (*begin)(void* self, const midad_value* options);
  const midad_value* (*end)(void* self);
} midad_writer;

typedef struct midad_conversion {
  uint32_t size;
  const char* precision;      /* the target precision, or null when pruning */
  double prune_fraction;      /* 0 when changing the precision */
  const midad_value* samples; /* a list of inputs of the first port, for calibration */
} midad_conversion;

/* For `midad export`. Never called during call or fit. */
#define MIDAD_EXPORTER_EXTENSION "midad.exporter/1"
typedef struct midad_exporter {
  uint32_t size;
  /* Returns a file's bytes, or nothing for an unsupported format. */
  const midad_value* (*export_model)(void* self, const char* format);
  /* Converts the trained state in place and returns true, or returns false if the conversion is unsupported. */
  const midad_value* (*convert)(void* self, const midad_conversion* conversion);
} midad_exporter;

/* Describes a stage to reports, evaluation and writers. May be called during call, so it must not modify `self`. */
#define MIDAD_INSPECTOR_EXTENSION "midad.inspector/1"
typedef struct midad_inspector {
  uint32_t size;
  /* Returns an image of one of the stage's outputs. */
  const midad_value* (*draw_output)(void* self, const midad_value* output);
  /* Returns a list of the symbols that it can read. */
  const midad_value* (*get_alphabet)(void* self);
  /* Returns a list of the names of the fields in its readings. */
  const midad_value* (*get_field_names)(void* self);
} midad_inspector;

/* For `midad adapt`. */
#define MIDAD_ADAPTATION_EXTENSION "midad.adaptation/1"
typedef struct midad_adaptation {
  uint32_t size;
  /* Required. Called after load: the labels of each later fit are the model's own readings. */
  const midad_value* (*begin_adaptation)(void* self);
} midad_adaptation;

/* Upgrades what a model stored of a stage. A stage without this extension has version 1. */
#define MIDAD_MIGRATION_EXTENSION "midad.migration/1"
typedef struct midad_migration {
  uint32_t size;
  uint32_t version; /* of the current parameters and state */
  /* Each converts from `version` to `version` + 1. They need no instance, and any thread may call them. `parameters`
   * is a record that may lack any parameter; a value that starts with "$" may be a pipeline's variable. */
  const midad_value* (*migrate_parameters)(void* user_data, uint32_t version, const midad_value* parameters);
  const midad_value* (*migrate_state)(void* user_data, uint32_t version, const midad_value* state);
} midad_migration;

#ifdef __cplusplus
}
#endif
#endif
