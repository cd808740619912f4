// Parses the headers of matrix files. Nothing in them is trusted.
#include "core/io/file_header.h"

#include "core/base/base.h"
#include "core/base/sizes.h"
#include "core/base/status.h"

#include <string.h>

// Parsed numbers saturate at this value, far above any limit, so that they cannot overflow.
#define HUGE_COUNT INT64_C(100000000000000000)

typedef struct {
  const unsigned char *at;
  const unsigned char *end;
} cursor;

static ck_status refuse(ck_error *error, const char *why) {
  return ck_fail(error, CK_ERROR_ARGUMENT, "%s", why);
}

static bool consume(cursor *text, const char *word) {
  const size_t length = strlen(word);
  if ((size_t)(text->end - text->at) < length || memcmp(text->at, word, length) != 0)
    return false;
  text->at += length;
  return true;
}

static void skip_space(cursor *text) {
  while (consume(text, " ") || consume(text, "\n") || consume(text, "\t") || consume(text, "\r"))
    continue;
}

static bool token(cursor *text, const char *word) {
  skip_space(text);
  return consume(text, word);
}

static bool quoted(cursor *text, cursor *inside) {
  if (!token(text, "'") && !token(text, "\""))
    return false;
  const unsigned char *close = memchr(text->at, text->at[-1], (size_t)(text->end - text->at));
  if (close == NULL)
    return false;
  *inside = (cursor){text->at, close};
  text->at = close + 1;
  return true;
}

static bool equals(cursor text, const char *word) {
  return consume(&text, word) && text.at == text.end;
}

static bool whole_number(cursor *text, int64_t *value) {
  skip_space(text);
  const unsigned char *start = text->at;
  for (*value = 0; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++)
    *value = ck_min(*value * 10 + (*text->at - '0'), HUGE_COUNT);
  return text->at > start;
}

// The dictionary of a .npy file, which is a Python literal.
typedef struct {
  cursor descr;
  bool structured;
  bool has_order;
  bool fortran_order;
  int32_t rank; // -1 until it is read
  int64_t shape[2];
  int64_t name_bytes; // of the column names after the values: see docs/formats.md
} dictionary;

static bool parse_shape(cursor *text, dictionary *found) {
  if (!token(text, "("))
    return false;
  found->shape[1] = 1;
  bool open = true;
  for (found->rank = 0; !token(text, ")"); found->rank++) {
    int64_t extent = 0;
    if (!open || !whole_number(text, &extent))
      return false;
    (void)consume(text, "L"); // the suffix of Python 2's long integers
    if (found->rank < 2)
      found->shape[found->rank] = extent;
    open = token(text, ",");
  }
  return true;
}

static bool parse_entry(cursor *text, dictionary *found) {
  cursor key;
  if (!quoted(text, &key) || !token(text, ":"))
    return false;
  if (equals(key, "descr")) {
    found->structured = token(text, "[");
    return !found->structured && quoted(text, &found->descr);
  }
  if (equals(key, "fortran_order")) {
    found->has_order = true;
    found->fortran_order = token(text, "True");
    return found->fortran_order || token(text, "False");
  }
  return equals(key, "shape") && parse_shape(text, found);
}

static bool parse_dictionary(cursor text, dictionary *found) {
  if (!token(&text, "{"))
    return false;
  for (bool open = true; !token(&text, "}"); open = token(&text, ","))
    if (!open || !parse_entry(&text, found))
      return false;
  if (token(&text, "# column names:") &&
      (!whole_number(&text, &found->name_bytes) || found->name_bytes > INT32_MAX))
    return false;
  skip_space(&text);
  return text.at == text.end && found->descr.at != NULL && found->has_order && found->rank >= 0;
}

static ck_status parse_type(cursor descr, ck_layout *layout, ck_error *error) {
  static const char *const types[] = {"f2", "f4", "f8", "i1", "i2", "i4",
                                      "i8", "u1", "u2", "u4", "u8", "b1"};
  char shown[17] = {0};
  for (size_t i = 0; i + 1 < sizeof shown && descr.at + i < descr.end; i++)
    shown[i] = (char)(descr.at[i] >= ' ' && descr.at[i] <= '~' ? descr.at[i] : '?');
  layout->big_endian = consume(&descr, ">");
  const bool ordered = layout->big_endian || consume(&descr, "<");
  if (!ordered)
    (void)consume(&descr, "|");
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    layout->kind = types[i][0];
    layout->size = types[i][1] - '0';
    if (equals(descr, types[i]) && (ordered || layout->size == 1))
      return CK_OK;
  }
  return ck_fail(error, CK_ERROR_ARGUMENT,
                 "holds values of NumPy's type '%s'. Only floats of 2, 4 or 8 bytes, integers and "
                 "booleans can be read: convert it with `astype()`.",
                 shown);
}

static ck_status check_extent(const ck_layout *layout, ck_error *error) {
  if (layout->columns == 0)
    return refuse(error, "has no columns.");
  if (layout->rows > CK_MAX_ROWS)
    return ck_fail(error, CK_ERROR_ARGUMENT, "claims more rows than the limit of %d.", CK_MAX_ROWS);
  if (layout->columns > CK_MAX_COLUMNS)
    return ck_fail(error, CK_ERROR_ARGUMENT, "claims more columns than the limit of %d.",
                   CK_MAX_COLUMNS);
  return CK_OK;
}

// `trailer` is the number of bytes that should follow the values.
static ck_status check_size(const ck_layout *layout, int64_t trailer, int64_t bytes,
                            ck_error *error) {
  const int64_t wanted = layout->offset + layout->rows * layout->columns * layout->size + trailer;
  if (wanted == bytes)
    return CK_OK;
  return ck_fail(error, CK_ERROR_ARGUMENT,
                 "%s: %.0f x %.0f values take %.0f bytes, but it has %.0f.",
                 bytes < wanted ? "is truncated" : "holds more than its header describes",
                 (double)layout->rows, (double)layout->columns, (double)wanted, (double)bytes);
}

// Narrows `text`, which starts after the magic string, to the dictionary.
static ck_status find_dictionary(cursor *text, ck_layout *layout, ck_error *error) {
  static const char truncated[] = "is truncated: it ends within its header.";
  const int64_t length = text->end - text->at;
  if (length < 6)
    return refuse(error, truncated);
  if (text->at[0] < 1 || text->at[0] > 3 || text->at[1] != 0)
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "has version %d.%d of the .npy format. Only 1.0, 2.0 and 3.0 are known.",
                   text->at[0], text->at[1]);
  const int32_t digits = text->at[0] == 1 ? 2 : 4;
  const int64_t size = ck_little_endian(text->at + 2, digits);
  layout->offset = 8 + digits + size;
  if (layout->offset > CK_HEADER_BYTES)
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "claims a header of %.0f bytes, which no matrix of numbers has.", (double)size);
  if (2 + digits + size > length)
    return refuse(error, truncated);
  text->at += 2 + digits;
  text->end = text->at + size;
  return CK_OK;
}

static ck_status parse_npy(cursor text, int64_t bytes, ck_layout *layout, ck_error *error) {
  dictionary found = {.rank = -1};
  CK_TRY(find_dictionary(&text, layout, error));
  if (!parse_dictionary(text, &found))
    return refuse(error, found.structured
                             ? "holds records with named fields. Save a plain array of numbers."
                             : "has a damaged header.");
  CK_TRY(parse_type(found.descr, layout, error));
  if (found.rank != 1 && found.rank != 2)
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "has %d dimensions. Make it a matrix with one row for each observation.",
                   found.rank);
  layout->rows = found.shape[0];
  layout->columns = found.shape[1];
  layout->by_column = found.fortran_order;
  CK_TRY(check_extent(layout, error));
  layout->step = (layout->by_column ? layout->rows : layout->columns) * layout->size;
  return check_size(layout, found.name_bytes, bytes, error);
}

// The numbers of rows and of columns take four bytes each, and the rows follow.
static ck_status parse_bin(cursor text, int64_t bytes, ck_layout *layout, ck_error *error) {
  layout->offset = 8;
  if (text.end - text.at < layout->offset)
    return refuse(error, "is truncated: it ends within its header.");
  layout->rows = ck_little_endian(text.at, 4);
  layout->columns = ck_little_endian(text.at + 4, 4);
  CK_TRY(check_extent(layout, error));
  layout->step = layout->columns * layout->size;
  return check_size(layout, 0, bytes, error);
}

// Only the first row's length is seen here. The reader checks the others.
static ck_status parse_vecs(cursor text, int64_t bytes, ck_layout *layout, ck_error *error) {
  if (text.end - text.at < layout->prefix)
    return refuse(error, "is truncated: it ends within its first row.");
  layout->offset = layout->prefix;
  layout->columns = ck_little_endian(text.at, layout->prefix);
  if (layout->columns == 0 || layout->columns > CK_MAX_COLUMNS)
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "is not of the format that its name says, or its rows are too long: it claims "
                   "%.0f columns, and the limit is %d.",
                   (double)layout->columns, CK_MAX_COLUMNS);
  layout->step = layout->prefix + layout->columns * layout->size;
  layout->rows = bytes / layout->step;
  if (bytes % layout->step != 0)
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "is truncated, or is not of the format that its name says: its %.0f bytes are "
                   "no whole number of rows of %.0f values.",
                   (double)bytes, (double)layout->columns);
  return check_extent(layout, error);
}

ck_status ck_parse_header(const unsigned char *head, int64_t length, int64_t bytes,
                          const char *extension, ck_layout *layout, ck_error *error) {
  static const struct {
    const char *extension;
    char kind;
    int32_t size;
    int32_t prefix;
  } formats[] = {{"fvecs", 'f', 4, 4}, {"bvecs", 'u', 1, 4}, {"ivecs", 'i', 4, 4},
                 {"fbin", 'f', 4, 0},  {"u8bin", 'u', 1, 0}, {"i8bin", 'i', 1, 0}};
  *layout = (ck_layout){0};
  if (length == 0)
    return refuse(error, "is empty.");
  cursor text = {head, head + length};
  if (consume(&text, "\x93NUMPY"))
    return parse_npy(text, bytes, layout, error);
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    if (strcmp(extension, formats[i].extension) != 0)
      continue;
    *layout =
        (ck_layout){.kind = formats[i].kind, .size = formats[i].size, .prefix = formats[i].prefix};
    return layout->prefix > 0 ? parse_vecs(text, bytes, layout, error)
                              : parse_bin(text, bytes, layout, error);
  }
  if (consume(&text, "PK\3\4"))
    return refuse(error, "is a zip archive, as a .npz file is. Unpack it with `unzip()`.");
  if (consume(&text, "\x1f\x8b"))
    return refuse(error, "is compressed with gzip. Unpack it, or read it into R if R wrote it.");
  return refuse(error, "is not a .npy file, and its name does not end in .fvecs, .bvecs, .ivecs, "
                       ".fbin, .u8bin or .i8bin.");
}
