// Reads the small text files in which Linux describes the machine and this process. Other systems
// lack these files, so there every call reports that it found nothing.
#ifndef CK_CORE_BASE_SYSTEM_FILES_H
#define CK_CORE_BASE_SYSTEM_FILES_H

#include "core/base/base.h"

#include <stdio.h>

enum { CK_SYSTEM_LINE = 4096 };

// Opens the file `name` in `folder` for reading, or returns NULL.
FILE *ck_system_open(const char *folder, const char *name);

// Finds the first line that starts with `key`, and copies the rest of it to `text`. Returns whether
// there is such a line.
bool ck_system_text(const char *folder, const char *name, const char *key,
                    char text[CK_SYSTEM_LINE]);

// The number that follows `key` at the start of a line, or else `otherwise`.
int64_t ck_system_number(const char *folder, const char *name, const char *key, int64_t otherwise);

#endif
