// The entry point that says how much more of the host's memory this process can use.
#ifndef CK_R_ROOM_H
#define CK_R_ROOM_H

#include "r/glue.h"

SEXP ckr_host_room(void);

#endif
