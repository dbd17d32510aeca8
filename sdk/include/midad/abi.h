/* The binary contract between Midad and its plugins. C++ authors include <midad/plugin.hpp> instead.
 *
 * Every struct starts with its size in bytes and only ever grows at its end.
 * A function that returns a value gives the caller one reference; arguments are borrowed for the call.
 * A function reports failure by returning a value of kind MIDAD_ERROR. Nothing may throw across this boundary.
 * All text is UTF-8. */
#ifndef MIDAD_ABI_H
#define MIDAD_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if a struct has to change other than by growing. */
#define MIDAD_ABI_VERSION 1u
#define MIDAD_MAX_RANK 4

enum midad_kind {
  MIDAD_NOTHING,
  MIDAD_FLAG,
  MIDAD_NUMBER,
  MIDAD_TEXT,
  MIDAD_TENSOR,
  MIDAD_LIST,
  MIDAD_RECORD,
  MIDAD_ERROR,
  MIDAD_BYTES /* binary data in no particular encoding */
};
enum midad_error_code { MIDAD_BAD_INPUT, MIDAD_LIMIT_EXCEEDED, MIDAD_CANCELLED, MIDAD_INTERNAL_ERROR };
enum midad_element { MIDAD_U8, MIDAD_I8, MIDAD_I32, MIDAD_F16, MIDAD_F32, MIDAD_F64 };

/* Data, parameters and trained state are all trees of values. A null pointer is the value "nothing".
 * A value is immutable once its creator has returned or passed it, so any thread may read it. */
typedef struct midad_value {
  uint32_t size;
  uint32_t kind;
  uint32_t element; /* tensor */
  uint32_t rank;    /* tensor */
  int64_t shape[MIDAD_MAX_RANK];
  size_t count;  /* bytes of a text, bytes or error; elements of a tensor; items of a list or record */
  void* data;    /* text, bytes or error, zero-terminated by the host; or dense row-major tensor elements */
  double number; /* number; 0 or 1 for a flag */
  const struct midad_value* const* items; /* list, record */
  const char* const* names;               /* record */
  /* Images: page x = t[0] x + t[1] y + t[2], page y = t[3] x + t[4] y + t[5]. All zeros mean the identity. */
  double to_page[6];
  uint32_t error_code; /* error: a midad_error_code */
} midad_value;

/* The log, progress and cancellation of one run. Any thread may use it until the stage's function returns. */
typedef struct midad_context {
  uint32_t size;
  void* run;
  void (*log)(void* run, const char* message);
  void (*report_progress)(void* run, double fraction, const char* status);
  int (*is_cancelled)(void* run);
} midad_context;

/* The host's services. The table lives as long as the process, and any thread may call it. */
typedef struct midad_host {
  uint32_t size;
  /* Creates the value described. Text, bytes and names are copied and items retained. A tensor's count follows from its
   * shape; with null data it gets 64-byte aligned, uninitialised storage for the creator to fill, and otherwise it
   * borrows the data until the host calls dispose(owner). Returns null if allocation fails. */
  midad_value* (*create)(const midad_value* description, void (*dispose)(void* owner), void* owner);
  void (*retain)(const midad_value* value);
  void (*release)(const midad_value* value);
  /* Checks a record against declarations like those of midad_stage.parameters, and returns it with the defaults. */
  const midad_value* (*check_parameters)(const midad_value* declarations, const midad_value* given);
  /* Logs one line. This, progress and cancelled apply to the run that get_context returns. */
  void (*log)(const char* message);
  /* Reports the fraction done, from 0 to 1, and a short status. Cheap enough to call at every step. */
  void (*progress)(double done, const char* status);
  /* Runs body(context, 0..count-1) within the run's thread budget and waits. While it waits, the calling thread
   * runs no work of other calls, so a call may keep thread-local scratch across it. */
  void (*parallel_for)(size_t count, void (*body)(void* context, size_t index), void* context);
  /* Non-zero once the run is cancelled. */
  int (*cancelled)(void);
  /* The context of the call that is executing on this thread, also inside parallel_for. Never null. A stage that
   * starts its own threads passes it to them. */
  const midad_context* (*get_context)(void);
} midad_host;

enum midad_sample_set { MIDAD_TRAINING_SET, MIDAD_VALIDATION_SET };

/* The data and services of one call of fit. inputs and truth may be called from several threads at once. */
typedef struct midad_training {
  uint32_t size;
  void* context;
  uint64_t seed;
  double seconds;                 /* time limit of this call; 0 if there is none */
  size_t counts[2];               /* samples in each midad_sample_set, in an order shuffled by the seed */
  const midad_value* resume_from; /* the last checkpoint of an interrupted fit, or null */
  /* A list with one value for each input port. Training samples are augmented differently for each epoch from 1 on. */
  const midad_value* (*inputs)(void* context, int set, size_t index, uint32_t epoch);
  /* A record: "name" for messages, "text" (the class or transcription) and, for a whole page, its "lines". It has the
   * flag "generated" if the image is generated again in each epoch, and "corpus" if there is no image. */
  const midad_value* (*truth)(void* context, int set, size_t index);
  /* Stores all that is needed to resume, durably. */
  const midad_value* (*checkpoint)(void* context, const midad_value* state);
  /* Adds a record of numbers, "epoch" among them, to the learning curves. */
  void (*measure)(void* context, const midad_value* metrics);
  /* Null unless there is a teacher: another trained model with a stage of this kind. Calls that stage on a list with
   * one value for each port, and returns its result. It may be called from several threads at once. */
  const midad_value* (*teacher)(void* context, const midad_value* inputs);
} midad_training;

enum midad_stage_flag {
  MIDAD_BATCH = 1 << 0,           /* call takes a list for each port, and returns a list as long */
  MIDAD_VARIADIC = 1 << 1,        /* the only port takes one or more inputs */
  MIDAD_AUGMENTS = 1 << 2,        /* runs on training samples only, and returns the type that it takes */
  MIDAD_USES_VALIDATION = 1 << 3, /* fit reads the validation set */
  MIDAD_CALIBRATES = 1 << 4,      /* fit reads the validation set alone */
  MIDAD_FINE_TUNES = 1 << 5,      /* fit continues from a loaded state */
  MIDAD_ITERATES = 1 << 6,        /* fit runs until its time limit */
  MIDAD_READER = 1 << 7,
  MIDAD_WRITER = 1 << 8,
  MIDAD_REPORTER = 1 << 9,
  MIDAD_LEARNS_TEXT = 1 << 10, /* fit reads only the truth of the training set, which also holds text without images */
  MIDAD_PAGE_BATCH = 1 << 11   /* with MIDAD_BATCH: each call receives the lines of exactly one page */
};

/* One kind of stage. It must stay valid as long as the process. Optional functions may be null. */
typedef struct midad_stage {
  uint32_t size;
  uint32_t flags;
  const char* name;
  const char* summary;
  const char* inputs; /* port types, separated by spaces: "image", "binary features", "list<reading>" */
  const char* output;
  /* A list of records: "name", "help", "type" (boolean, integer, number, string, file, array or object), "default"
   * and optionally "minimum", "maximum", "choices", "tunable" (may change after training), "per_training"
   * (not inherited by fine-tuning) and "embedded" (a file that arrives as a record of "name" and "bytes"). */
  const midad_value* (*parameters)(void);
  /* Receives every declared parameter, already checked. */
  const midad_value* (*create)(const midad_value* parameters, void** self);
  void (*destroy)(void* self);
  /* Runs on many threads at once, but never during fit or load. No input is nothing or an error. An output of
   * nothing skips the stages after this one and rejects the item. The seed is for augmenters. */
  const midad_value* (*call)(void* self, const midad_value* const* inputs, size_t count, uint64_t seed);
  const midad_value* (*fit)(void* self, const midad_training* training);
  const midad_value* (*save)(void* self);
  /* The state comes from a file: check it before trusting it. */
  const midad_value* (*load)(void* self, const midad_value* state);
  /* The untyped form of the extensions (docs/plugins.md), one call at a time. Returns nothing for an unknown name. */
  const midad_value* (*request)(void* self, const char* name, const midad_value* argument);
  /* Passed to the functions below, so that one C function can serve many kinds of stage. */
  void* user_data;
  /* If not null, these are called instead of parameters and create. */
  const midad_value* (*get_parameters)(void* user_data);
  const midad_value* (*create_instance)(void* user_data, const midad_value* parameters, void** self);
  /* The table of the extension with this id (<midad/extensions.h>), valid as long as the process; or null. */
  const void* (*get_extension)(void* user_data, const char* id);
} midad_stage;

typedef struct midad_plugin {
  uint32_t size;
  uint32_t abi_version;
  size_t count;
  const midad_stage* const* stages;
} midad_plugin;

/* The one symbol that a plugin exports. Called once, before anything else; the library is never unloaded. */
__attribute__((visibility("default"))) const midad_plugin* midad_plugin_entry(const midad_host* host);

#ifdef __cplusplus
}
#endif
#endif
