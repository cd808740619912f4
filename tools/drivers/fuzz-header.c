// libFuzzer's target for the parser of file headers. Besides the sanitizers' checks, whatever the
// parser accepts must lie inside the file and within the package's limits.
#include "core/base/base.h"
#include "core/base/sizes.h"
#include "core/base/status.h"
#include "core/io/file_header.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const uint8_t *head, int64_t length, int64_t bytes, const char *extension) {
  ck_layout layout;
  ck_error error = {0};
  if (ck_parse_header(head, length, bytes, extension, &layout, &error) != CK_OK) {
    assert(error.message[0] != '\0');
    for (const char *letter = error.message; *letter != '\0'; letter++)
      assert(*letter >= ' ' && *letter <= '~');
    return;
  }
  assert(layout.rows >= 0 && layout.rows <= CK_MAX_ROWS);
  assert(layout.columns >= 1 && layout.columns <= CK_MAX_COLUMNS);
  assert(layout.size == 1 || layout.size == 2 || layout.size == 4 || layout.size == 8);
  assert(layout.offset >= layout.prefix && layout.offset <= bytes);
  const int64_t lines = layout.by_column ? layout.columns : layout.rows;
  const int64_t cells = layout.by_column ? layout.rows : layout.columns;
  assert(layout.step == layout.prefix + cells * layout.size);
  // Only a .npy file may have column names after its values.
  const int64_t rest = bytes - (layout.offset - layout.prefix + lines * layout.step);
  assert(rest == 0 || (rest > 0 && rest <= INT32_MAX && head[0] == 0x93));
}

// The input is tried as a whole file, and as the start of one whose size its last bytes give.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const extensions[] = {"npy",  "fvecs", "bvecs", "ivecs",
                                           "fbin", "u8bin", "i8bin"};
  const int64_t length = ck_min((int64_t)size, CK_HEADER_BYTES);
  uint64_t claimed = 0;
  if (size >= sizeof claimed)
    memcpy(&claimed, data + size - sizeof claimed, sizeof claimed);
  for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++) {
    check(data, length, (int64_t)size, extensions[i]);
    check(data, length, ck_max((int64_t)size, (int64_t)(claimed & INT64_MAX)), extensions[i]);
  }
  return 0;
}
