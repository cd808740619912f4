// The elementwise operators and the reductions (folds) of arrays, by R's rules for NA.
#ifndef CK_CORE_MATH_OPERATORS_H
#define CK_CORE_MATH_OPERATORS_H

#include "core/base/base.h"
#include "core/math/dtype.h"

// Each with its name in R. Those that read one cell ignore the second.
// clang-format off
#define CK_PLAIN_OPERATORS(X)                                                                      \
  X(COPY, "copy") X(COPY_WHERE, "copy_where") X(ADD, "+") X(SUBTRACT, "-") X(MULTIPLY, "*")        \
  X(DIVIDE, "/") X(LEAST, "min") X(MOST, "max") X(EQUAL, "==") X(UNEQUAL, "!=") X(BELOW, "<")      \
  X(AT_MOST, "<=") X(ABOVE, ">") X(AT_LEAST, ">=") X(AND, "&") X(OR, "|") X(IS_NA, "is.na")        \
  X(IS_NAN, "is.nan") X(IS_FINITE, "is.finite") X(IS_INFINITE, "is.infinite") X(ABS, "abs")
#define CK_MATHS_OPERATORS(X)                                                                      \
  X(POWER, "^") X(MODULO, "%%") X(QUOTIENT, "%/%") X(SIGN, "sign") X(SQRT, "sqrt")                 \
  X(FLOOR, "floor") X(CEILING, "ceiling") X(TRUNC, "trunc") X(ROUND, "round") X(EXP, "exp")        \
  X(EXPM1, "expm1") X(LOG, "log") X(LOG1P, "log1p") X(LOG2, "log2") X(LOG10, "log10")              \
  X(COS, "cos") X(SIN, "sin") X(TAN, "tan") X(ACOS, "acos") X(ASIN, "asin") X(ATAN, "atan")        \
  X(COSH, "cosh") X(SINH, "sinh") X(TANH, "tanh") X(ACOSH, "acosh") X(ASINH, "asinh")              \
  X(ATANH, "atanh")
// clang-format on

#define CK_OPERATOR_CODE(code, name) CK_OP_##code,
typedef enum {
  CK_PLAIN_OPERATORS(CK_OPERATOR_CODE) CK_MATHS_OPERATORS(CK_OPERATOR_CODE)
} ck_operator;

CK_SHARED bool ck_is_maths(ck_operator op) {
  return op >= CK_OP_POWER;
}

// Makes a NaN result NA if an operand was NA. Hardware need not keep a NaN's payload, which is all
// that tells the two apart.
CK_SHARED double ck_keep_na(double result, double a, double b) {
  return isnan(result) && (ck_is_na(a) || ck_is_na(b)) ? ck_na() : result;
}

CK_SHARED double ck_plain_number(ck_operator op, double a, double b) {
  switch (op) {
  case CK_OP_ADD:
    return a + b;
  case CK_OP_SUBTRACT:
    return a - b;
  case CK_OP_MULTIPLY:
    return a * b;
  case CK_OP_DIVIDE:
    return a / b;
  case CK_OP_LEAST:
    return b < a ? b : a;
  case CK_OP_MOST:
    return b > a ? b : a;
  case CK_OP_EQUAL:
    return a == b;
  case CK_OP_UNEQUAL:
    return a != b;
  case CK_OP_BELOW:
    return a < b;
  case CK_OP_AT_MOST:
    return a <= b;
  case CK_OP_ABOVE:
    return a > b;
  case CK_OP_AT_LEAST:
    return a >= b;
  case CK_OP_AND:
    return a != 0 && b != 0;
  case CK_OP_OR:
    return a != 0 || b != 0;
  case CK_OP_IS_NA:
  case CK_OP_IS_NAN:
    return 0;
  case CK_OP_IS_FINITE:
    return fabs(a) < INFINITY;
  case CK_OP_IS_INFINITE:
    return fabs(a) == INFINITY;
  case CK_OP_ABS:
    return fabs(a);
  default:
    return a;
  }
}

// The result of a plain operator when a or b is NA or NaN.
CK_SHARED double ck_plain_missing(ck_operator op, double a, double b) {
  if (op == CK_OP_COPY || op == CK_OP_COPY_WHERE)
    return a;
  if (op >= CK_OP_IS_NA && op <= CK_OP_IS_INFINITE)
    return op == CK_OP_IS_NA || (op == CK_OP_IS_NAN && !ck_is_na(a));
  if (op == CK_OP_AND && (a == 0 || b == 0))
    return 0;
  if (op == CK_OP_OR && (fabs(a) > 0 || fabs(b) > 0))
    return 1;
  return ck_keep_na(NAN, a, b);
}

CK_SHARED double ck_plain(ck_operator op, double a, double b) {
  return isnan(a) || isnan(b) ? ck_plain_missing(op, a, b) : ck_plain_number(op, a, b);
}

// COPY_WHERE leaves the result's cell alone unless b is true.
CK_SHARED bool ck_writes(ck_operator op, double b) {
  return op != CK_OP_COPY_WHERE || fabs(b) > 0;
}

CK_SHARED double ck_power(double a, double b) {
  if (a == 1 || b == 0)
    return 1;
  if (b == 2)
    return a * a;
  if (a < 0 && (isinf(b) || b != floor(b)))
    return NAN;
  return pow(a == 0 ? 0 : a, b);
}

// R's %% and %/%. The remainder has the divisor's sign, and the quotient is rounded down to match.
CK_SHARED double ck_divide_whole(double a, double b, bool remainder) {
  const double rest = fmod(a, b);
  const bool wraps = rest != 0 && (rest < 0) != (b < 0);
  if (remainder)
    return wraps ? rest + b : rest + 0;
  return isnan(rest) ? a / b : rint((a - rest) / b) - wraps;
}

CK_SHARED double ck_maths_number(ck_operator op, double a, double b) {
  switch (op) {
  case CK_OP_POWER:
    return ck_power(a, b);
  case CK_OP_MODULO:
  case CK_OP_QUOTIENT:
    return ck_divide_whole(a, b, op == CK_OP_MODULO);
  case CK_OP_SIGN:
    return isnan(a) ? a : (a > 0) - (a < 0);
  case CK_OP_SQRT:
    return sqrt(a);
  case CK_OP_FLOOR:
    return floor(a);
  case CK_OP_CEILING:
    return ceil(a);
  case CK_OP_TRUNC:
    return trunc(a);
  case CK_OP_ROUND:
    return rint(a);
  case CK_OP_EXP:
    return exp(a);
  case CK_OP_EXPM1:
    return expm1(a);
  case CK_OP_LOG:
    return log(a);
  case CK_OP_LOG1P:
    return log1p(a);
  case CK_OP_LOG2:
    return log2(a);
  case CK_OP_LOG10:
    return log10(a);
  case CK_OP_COS:
    return cos(a);
  case CK_OP_SIN:
    return sin(a);
  case CK_OP_TAN:
    return tan(a);
  case CK_OP_ACOS:
    return acos(a);
  case CK_OP_ASIN:
    return asin(a);
  case CK_OP_ATAN:
    return atan(a);
  case CK_OP_COSH:
    return cosh(a);
  case CK_OP_SINH:
    return sinh(a);
  case CK_OP_TANH:
    return tanh(a);
  case CK_OP_ACOSH:
    return acosh(a);
  case CK_OP_ASINH:
    return asinh(a);
  default:
    return atanh(a);
  }
}

CK_SHARED double ck_maths(ck_operator op, double a, double b) {
  return ck_keep_na(ck_maths_number(op, a, b), a, b);
}

// The identity of a fold, which is by ADD, MULTIPLY, LEAST or MOST.
CK_SHARED double ck_fold_start(ck_operator op) {
  if (op == CK_OP_ADD || op == CK_OP_MULTIPLY)
    return op == CK_OP_MULTIPLY;
  return op == CK_OP_LEAST ? INFINITY : -INFINITY;
}

CK_SHARED double ck_fold(ck_operator op, double so_far, double value, bool skip_na) {
  if (isnan(value) || isnan(so_far))
    return skip_na ? so_far : ck_keep_na(NAN, so_far, value);
  if (op == CK_OP_ADD || op == CK_OP_MULTIPLY)
    return op == CK_OP_ADD ? so_far + value : so_far * value;
  return (value < so_far) == (op == CK_OP_LEAST) ? value : so_far;
}

#endif
