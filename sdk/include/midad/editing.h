/* The extension through which `midad edit` changes the layout files of a reader. The rules of <midad/abi.h> apply, and
 * <midad/editing.hpp> declares the records. */
#ifndef MIDAD_EDITING_H
#define MIDAD_EDITING_H

#include <midad/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For a stage with MIDAD_READER. All members are required. Its functions run on several threads at once, and write no
 * file: the host detects conflicts and replaces the file atomically. `entry` is a PageEntry of this reader. */
#define MIDAD_EDITOR_EXTENSION "midad.editor/1"
typedef struct midad_editor {
  uint32_t size;
  /* The writers whose files it can edit, separated by spaces. The first is the default for a scan without a layout. */
  const char* formats;
  /* Returns a LayoutLocation. */
  const midad_value* (*locate_layout)(void* self, const midad_value* entry);
  /* Returns the EditableLayout of a LayoutContent. Its lines are those of the reader's Document, in the same order. */
  const midad_value* (*parse_layout)(void* self, const midad_value* content);
  /* Applies a list of LineChange records in order, and returns the file's new bytes. All else in the file is kept. */
  const midad_value* (*edit_layout)(void* self, const midad_value* content, const midad_value* changes);
  /* Returns the EncodedImage that the layout's coordinates refer to, at any scale. */
  const midad_value* (*render_scan)(void* self, const midad_value* entry);
} midad_editor;

#ifdef __cplusplus
}
#endif
#endif
