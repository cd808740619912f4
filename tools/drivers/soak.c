// Asks glibc for the bytes that malloc() has given out, and has it return the rest to the system.
#include <malloc.h>

void malloc_in_use(double *bytes);

void malloc_in_use(double *bytes) {
  (void)malloc_trim(0);
  const struct mallinfo2 counts = mallinfo2();
  *bytes = (double)(counts.uordblks + counts.hblkhd);
}
