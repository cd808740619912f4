// Sources with parts that already lie in the back end's memory.
#ifndef CK_RESIDENT_H
#define CK_RESIDENT_H

#include "data.h"

// Fills data->matrix from the parts of the input, wherever each lies.
ck_status ck_load_rows(const ck_data *data);

// The same rows with every part on the host, for finding a fault. It lasts as long as the scope.
ck_status ck_source_on_host(ck_scope *scope, const ck_source *source, ck_source *copy);

#endif
