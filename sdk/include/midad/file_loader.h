/* An optional interface of a stage, by the rules of <midad/extensions.h>: it loads the files that its embedded
 * parameters name, for example from a URL, or together with the files that they refer to. */
#ifndef MIDAD_FILE_LOADER_H
#define MIDAD_FILE_LOADER_H

#include <midad/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MIDAD_FILE_LOADER_EXTENSION "midad.file_loader/1"
typedef struct midad_file_loader {
  uint32_t size;
  /* Required. `location` is the value of `parameter`; a relative path is relative to `directory`. Returns the content
   * as a tensor of MIDAD_U8, or nothing to let the host read the file. It needs no instance. */
  const midad_value* (*load_file)(void* user_data, const char* parameter, const char* directory, const char* location);
} midad_file_loader;

#ifdef __cplusplus
}
#endif
#endif
