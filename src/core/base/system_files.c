// Reads lines and numbers from the files under /proc and /sys.
#include "core/base/system_files.h"

#include "core/base/base.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

FILE *ck_system_open(const char *folder, const char *name) {
  char path[CK_SYSTEM_LINE];
  const int length = snprintf(path, sizeof path, "%s/%s", folder, name);
  return length > 0 && length < CK_SYSTEM_LINE ? fopen(path, "r") : NULL;
}

bool ck_system_text(const char *folder, const char *name, const char *key,
                    char text[CK_SYSTEM_LINE]) {
  FILE *file = ck_system_open(folder, name);
  if (file == NULL)
    return false;
  const size_t skipped = strlen(key);
  bool found = false;
  while (!found && fgets(text, CK_SYSTEM_LINE, file) != NULL)
    found = strncmp(text, key, skipped) == 0;
  (void)fclose(file);
  if (found)
    memmove(text, text + skipped, strlen(text) - skipped + 1);
  return found;
}

int64_t ck_system_number(const char *folder, const char *name, const char *key, int64_t otherwise) {
  char text[CK_SYSTEM_LINE];
  char *end = text;
  const int64_t number = ck_system_text(folder, name, key, text) ? strtoll(text, &end, 10) : 0;
  return end == text ? otherwise : number;
}
