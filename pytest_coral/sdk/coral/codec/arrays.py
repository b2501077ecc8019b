"""NumPy and pandas values as a plain description and a block of bytes.

Neither library is imported until one of its values is sent.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

from .stream import MAX_BYTES, CodecError, TooLarge

Description = tuple[object, ...]

_DTYPE = r"[<>|]([biufcSU]\d{1,9}|[mM]8(\[([1-9]\d{0,5})?([YMWDhms]|[munpfa]s)\])?)"
_NULLABLE = r"U?Int(8|16|32|64)|Float(32|64)|boolean|string|str"
_ZONE = r"[A-Za-z][\w+-]*(/[\w+-]+){0,2}|UTC[+-]\d\d:\d\d"
_NOTHING = memoryview(b"")


def describe(value: object) -> tuple[Description, memoryview] | None:
    """Describe an array, a NumPy scalar, a series or a frame; None for any other value."""
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame):
        columns = [_column(column) for _, column in value.items()]
        return ("frame", _index(value.index), _index(value.columns), columns), _NOTHING
    if pandas and isinstance(value, pandas.Series):
        return ("series", _index(value.index), value.name, _column(value)), _NOTHING
    if numpy is None or isinstance(value, type) or not hasattr(value, "__array__"):
        return None
    if type(value).__name__ == "MaskedArray":
        raise CodecError("a masked array would lose its mask; use its .filled()")
    array = numpy.asarray(value)  # this also takes in JAX's and PyTorch's arrays
    scalar = isinstance(value, numpy.generic)
    if array.dtype.names:
        fields = [(name, array[name]) for name in array.dtype.names]
        return ("records", array.shape, scalar, fields), _NOTHING
    if array.dtype.kind in "OT":
        return ("objects", array.shape, array.ravel().tolist()), _NOTHING
    if not re.fullmatch(_DTYPE, array.dtype.str):
        raise CodecError(f"an array of dtype {array.dtype} is not plain data")
    data = array.ravel().view("u1").data if array.nbytes else _NOTHING
    return ("array", array.shape, scalar, array.dtype.str), data


def _column(values: Any) -> Description:
    """Describe the values of a series or of a flat index."""
    dtype = values.dtype
    if isinstance(dtype, sys.modules["numpy"].dtype):
        return ("numpy", values.to_numpy())
    if dtype.name == "category":
        return ("category", values.array.codes, _index(dtype.categories), bool(dtype.ordered))
    if getattr(dtype, "tz", None):
        return ("zoned", values.array.tz_convert(None).to_numpy(), str(dtype.tz))
    if re.fullmatch(_NULLABLE, dtype.name):
        return ("nullable", values.to_numpy(dtype=object, na_value=None).tolist(), dtype.name)
    raise CodecError(f"a column of dtype {dtype} is not plain data")


def _index(index: Any) -> list[tuple[object, Description]]:
    return [(name, _column(index.get_level_values(n))) for n, name in enumerate(index.names)]


def rebuild(description: object, data: memoryview) -> object:
    """The reverse of `describe`, for a description that is not trusted."""
    kind, *parts = _sequence(description)
    if kind in ("frame", "series"):
        return _pandas_value(kind, *parts)
    numpy = import_module("numpy")
    shape = _shape(parts[0])
    if kind == "objects":
        members = _sequence(parts[1])
        return numpy.fromiter(members, object, len(members)).reshape(shape)
    if kind == "records":
        fields = [(name, _array(field)) for name, field in _sequence(parts[2])]
        if not fields or any(field.shape[: len(shape)] != shape for _, field in fields):
            raise CodecError("the fields of a record array do not fit it")
        array = numpy.empty(shape, [(n, f.dtype, f.shape[len(shape) :]) for n, f in fields])
        for name, field in fields:
            array[name] = field
    elif kind == "array" and re.fullmatch(_DTYPE, parts[2]):
        array = _from_bytes(numpy, numpy.dtype(parts[2]), shape, data)
    else:
        raise CodecError("it does not describe an array")
    return array[()] if parts[1] else array


def _from_bytes(numpy: ModuleType, dtype: Any, shape: tuple[int, ...], data: memoryview) -> object:
    if len(data) != math.prod(shape) * dtype.itemsize or not dtype.itemsize:
        raise CodecError("the size of an array does not fit its shape")
    array = numpy.frombuffer(data, dtype).reshape(shape)
    # NumPy trusts its bytes: a bool of 2 sums wrongly, and a code point out of range crashes.
    largest = {"b": ("u1", 1), "U": (dtype.byteorder + "u4", sys.maxunicode)}.get(dtype.kind)
    if largest and numpy.frombuffer(data, largest[0]).max(initial=0) > largest[1]:
        raise CodecError(f"an array of dtype {dtype} holds a value that it cannot")
    return array


def _shape(shape: object) -> tuple[int, ...]:
    sizes = tuple(_sequence(shape))
    if len(sizes) > 32 or not all(type(n) is int and 0 <= n <= MAX_BYTES for n in sizes):
        raise CodecError("an array has no valid shape")
    if math.prod(n or 1 for n in sizes) > MAX_BYTES:  # even an empty array can be slow to walk
        raise TooLarge("an array's shape is too large")
    return sizes


def _sequence(value: object) -> Sequence[Any]:
    if not isinstance(value, (list, tuple)):
        raise CodecError("it does not describe an array")
    return value


def _array(value: object) -> Any:
    if not isinstance(value, import_module("numpy").ndarray):
        raise CodecError("it does not describe an array")
    return value


def _pandas_value(kind: str, rows: object, labels: object, content: object) -> object:
    pandas = import_module("pandas")
    index = _build_index(pandas, rows)
    if kind == "series":
        return _build_series(pandas, content).set_axis(index).rename(labels)
    # Checked here, as pandas would pad short columns, however many and however long.
    columns = [_build_series(pandas, column) for column in _sequence(content)]
    if any(len(column) != len(index) for column in columns):
        raise CodecError("the columns of a frame differ in length")
    frame = pandas.DataFrame(dict(enumerate(columns)), index=range(len(index)))
    frame.index, frame.columns = index, _build_index(pandas, labels)
    return frame


def _build_series(pandas: ModuleType, column: object) -> Any:
    kind, values, *more = _sequence(column)
    if kind == "numpy":
        return pandas.Series(_array(values), dtype=values.dtype)
    if kind == "category":
        categories = _build_index(pandas, more[0])
        return pandas.Series(pandas.Categorical.from_codes(_array(values), categories, more[1]))
    if kind == "zoned" and re.fullmatch(_ZONE, more[0]):
        return pandas.Series(_array(values)).dt.tz_localize("UTC").dt.tz_convert(more[0])
    if kind == "nullable" and re.fullmatch(_NULLABLE, more[0]):
        # Before pandas 3, "str" would turn a missing value into the text "None".
        old = more[0] == "str" and pandas.__version__ < "3"
        return pandas.Series(list(_sequence(values)), dtype=object if old else more[0])
    raise CodecError("it does not describe a column")


def _build_index(pandas: ModuleType, levels: object) -> Any:
    series = [(name, _build_series(pandas, column)) for name, column in _sequence(levels)]
    flat = [pandas.Index(values, dtype=values.dtype).rename(name) for name, values in series]
    return flat[0] if len(flat) == 1 else pandas.MultiIndex.from_arrays(flat)
