"""A compiled parser for chunks of plain numbers and simple text.

It writes the rows of the matrix directly, which takes half the time of Arrow's parser and
the transposition of its columns. It declines a chunk with anything else in it.
"""

import math
from collections.abc import Collection

import numpy as np
import pyarrow as pa
from numba import uint64
from numba.cpython.unsafe.numbers import leading_zeros

from drkit.numerics import Array, jit_inline, jit_kernel
from drkit.tables.numbers import parse_numbers
from drkit.tables.row_block import RowBlock, to_text

_NEWLINE, _RETURN, _QUOTE, _PLUS, _MINUS, _ZERO, _LOWER_E, _UPPER_E = b'\n\r"+-0eE'
_MAX_DIGITS = 19  # Every integer of this many digits fits in 64 bits.
_MAX_EXPONENT = 280  # With up to 19 digits, the result is then a normal float.
_MAX_TOKEN_BYTES = 7  # A token is compared as one integer, after a leading 1 bit.
# These powers of ten and the integers below 2**53 are exact, so one operation rounds correctly.
_EXACT_POWERS = np.array([float(10**exponent) for exponent in range(23)])


def _tabulate_powers() -> tuple[Array, Array]:
    """Return each power of ten as the leading 128 bits, in two halves, times a power of two."""
    halves, binary_exponents = [], []
    for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1):
        scaled = (10 ** max(exponent, 0) << 1200) // 10 ** max(-exponent, 0)
        shift = scaled.bit_length() - 128
        halves.append(divmod(scaled >> shift, 2**64))
        binary_exponents.append(shift - 1200)
    return np.array(halves, np.uint64), np.array(binary_exponents)


_POWER_BITS, _POWER_EXPONENTS = _tabulate_powers()


def parse_plain_chunk(
    chunk: bytes,
    column_count: int,
    text_columns: Collection[int],
    separator: str,
    quoting: bool,
    decimal: str,
    null_tokens: Collection[str],
) -> RowBlock | None:
    """Return the rows of ``chunk``, numbered from 1, or None if a cell or a row is not plain."""
    data = np.frombuffer(chunk if chunk.endswith(b"\n") else chunk + b"\n", np.uint8)
    row_count = np.count_nonzero(data == _NEWLINE)
    if row_count * column_count > len(data):
        return None
    text_indices = np.full(column_count, -1)
    text_indices[sorted(text_columns)] = np.arange(len(text_columns))
    tokens = [token.encode() for token in null_tokens]
    keys = [int.from_bytes(b"\1" + token) for token in tokens if len(token) <= _MAX_TOKEN_BYTES]
    numbers = np.empty((row_count, column_count))
    spans = np.empty((len(text_columns), row_count, 2), np.int64)
    symbols = ord(separator), _QUOTE if quoting else -1, ord(decimal)
    if not _parse_rows(data, *symbols, np.array(keys, np.int64), text_indices, numbers, spans):
        return None
    text = {}
    for j, column_spans in zip(sorted(text_columns), spans, strict=True):
        buffers = map(pa.py_buffer, _gather_spans(data, column_spans))
        cells = pa.StringArray.from_buffers(row_count, *buffers)
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid:  # It is not UTF-8.
            return None
        text[j] = to_text(cells)
        numbers[:, j] = parse_numbers(text[j], "," if decimal == "," else ".")
    return RowBlock(numbers, text, np.arange(1, row_count + 1)).add_statistics()


@jit_kernel
def _parse_rows(
    data: Array,
    separator: int,
    quote: int,
    decimal: int,
    null_keys: Array,
    text_indices: Array,
    numbers: Array,
    spans: Array,
) -> bool:
    """Fill ``numbers`` and the byte ``spans`` of the text. Every scan stops at a newline."""
    position, last_column = 0, numbers.shape[1] - 1
    for row in range(numbers.shape[0]):
        for column in range(last_column + 1):
            is_quoted = data[uint64(position)] == quote
            start = position + is_quoted
            terminator = quote if is_quoted else separator
            if text_indices[column] >= 0:
                position = _find_cell_end(data, start, terminator)
                spans[text_indices[column], row, 0] = start
                spans[text_indices[column], row, 1] = position
            else:
                mark = -1 if decimal == terminator else decimal
                value, position = _parse_number(data, start, mark)
                if math.isnan(value):
                    position = _find_cell_end(data, start, terminator)
                    if not _is_null_token(data, start, position, null_keys):
                        return False
                numbers[row, column] = value
            if is_quoted and data[uint64(position)] != quote:
                return False
            position += is_quoted
            if column == last_column and data[uint64(position)] == _RETURN:
                position += 1
            if data[uint64(position)] != (_NEWLINE if column == last_column else separator):
                return False
            position += 1
    return True


@jit_inline
def _find_cell_end(data: Array, position: int, terminator: int) -> int:
    stop = position
    while (
        (data[uint64(stop)] != terminator)
        & (data[uint64(stop)] != _NEWLINE)
        & (data[uint64(stop)] != _RETURN)
    ):
        stop += 1
    return stop


@jit_kernel
def _is_null_token(data: Array, start: int, stop: int, null_keys: Array) -> bool:
    key = 1
    for position in range(start, min(stop, start + _MAX_TOKEN_BYTES)):
        key = key << 8 | data[position]
    return stop - start <= _MAX_TOKEN_BYTES and key in null_keys


@jit_inline
def _parse_digits(data: Array, start: int, prefix: np.uint64) -> tuple[np.uint64, int]:
    """Return ``prefix`` with the digits from ``start`` appended, and where they end."""
    value, stop, digit = prefix, start, uint64(data[uint64(start)] - _ZERO)
    while digit < uint64(10):
        value, stop = value * uint64(10) + digit, stop + 1
        digit = uint64(data[uint64(stop)] - _ZERO)
    return value, stop


@jit_inline
def _parse_number(data: Array, position: int, decimal: int) -> tuple[float, int]:
    """Return the correctly rounded number at ``position``, or else NaN, and where it ends."""
    is_negative = data[uint64(position)] == _MINUS
    start = position + is_negative
    mantissa, position = _parse_digits(data, start, uint64(0))
    digit_count, exponent = position - start, 0
    if data[uint64(position)] == decimal:
        mantissa, stop = _parse_digits(data, position + 1, mantissa)
        exponent = position + 1 - stop
        digit_count, position = digit_count - exponent, stop
    is_valid = digit_count > 0
    while digit_count > _MAX_DIGITS and (data[start] == _ZERO or data[start] == decimal):
        digit_count -= data[start] == _ZERO  # Leading zeros cannot overflow.
        start += 1
    if data[uint64(position)] == _LOWER_E or data[uint64(position)] == _UPPER_E:
        sign = data[position + 1]
        start = position + 1 + ((sign == _MINUS) | (sign == _PLUS))
        magnitude, position = _parse_digits(data, start, uint64(0))
        is_valid &= 0 < position - start <= 3
        exponent += -int(np.int64(magnitude)) if sign == _MINUS else int(np.int64(magnitude))
    value = math.nan
    if is_valid and digit_count <= _MAX_DIGITS:
        if mantissa < uint64(2**53) and -len(_EXACT_POWERS) < exponent <= 0:
            value = np.int64(mantissa) / _EXACT_POWERS[-exponent]
        elif abs(exponent) <= _MAX_EXPONENT:
            value = _scale_mantissa(mantissa, exponent) if mantissa else 0.0
    return value * (1 - 2 * is_negative), position


@jit_kernel
def _scale_mantissa(mantissa: np.uint64, exponent: int) -> float:
    """Round ``mantissa * 10**exponent`` from a 128-bit product, as Eisel and Lemire do.

    The product is too small by less than 2, so the result is NaN if it is that close to a tie.
    """
    index, zero_count = exponent + _MAX_EXPONENT, leading_zeros(mantissa)
    mantissa <<= zero_count
    partial_low = mantissa * _POWER_BITS[index, 0]
    low = partial_low + _multiply_high(mantissa, _POWER_BITS[index, 1])
    high = _multiply_high(mantissa, _POWER_BITS[index, 0]) + uint64(low < partial_low)
    shift = uint64(10) + (high >> uint64(63))  # It leaves 53 bits.
    half = uint64(1) << (shift - uint64(1))
    remainder = high & (half + half - uint64(1))
    if (remainder == half and low == uint64(0)) or (
        remainder + uint64(1) == half and ~low < uint64(2)
    ):
        return math.nan
    rounded = np.int64((high >> shift) + uint64(remainder >= half))
    scale = _POWER_EXPONENTS[index] + 128 + np.int64(shift) - np.int64(zero_count)
    return math.ldexp(float(rounded), scale)


@jit_inline
def _multiply_high(left: np.uint64, right: np.uint64) -> np.uint64:
    """Return the upper 64 bits of the product."""
    width, mask = uint64(32), uint64(2**32 - 1)
    middle = (left >> width) * (right & mask) + ((left & mask) * (right & mask) >> width)
    carry = (left & mask) * (right >> width) + (middle & mask) >> width
    return np.uint64((left >> width) * (right >> width) + (middle >> width) + carry)


@jit_kernel
def _gather_spans(data: Array, spans: Array) -> tuple[Array, Array]:
    """Return the offsets and the bytes of an Arrow string array."""
    offsets = np.zeros(len(spans) + 1, np.int32)
    for row in range(len(spans)):
        offsets[row + 1] = offsets[row] + spans[row, 1] - spans[row, 0]
    content = np.empty(offsets[-1], np.uint8)
    for row in range(len(spans)):
        for index in range(offsets[row + 1] - offsets[row]):
            content[offsets[row] + index] = data[spans[row, 0] + index]
    return offsets, content
