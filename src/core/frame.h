// The choice of the filter's frame.
#ifndef CK_FRAME_H
#define CK_FRAME_H

#include "team.h"

// From a sample of the rows. The frame's origin is `origin`, on the host.
ck_status ck_choose_frame(ck_team *team, double *origin, ck_frame *frame);

#endif
