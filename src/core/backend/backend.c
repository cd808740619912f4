// Closes a back end of either kind.
#include "core/backend/backend.h"

void ck_backend_close(ck_backend *backend) {
  if (backend != NULL)
    backend->ops->close(backend);
}
