"""How the project uses numba: decorators, the disk cache, and access to memory and code by address."""

import functools
import hashlib
import itertools
import re
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Record: TypeAlias = Any  # one element of a structured array; compiled code reads its fields as attributes
Array: TypeAlias = Any
# These widen a number in compiled code, where `int` and `float` keep its size, and a literal compiles the
# callee again.
int64: Any = np.int64
float64: Any = np.float64
Function = TypeVar("Function", bound=Callable[..., Any])

# numba tells two compilations apart by a counter, so code cached by different processes could share a symbol.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from streamapp([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _imported_files(source: Path) -> set[Path]:
    candidates = set()
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        path = _PACKAGE.joinpath(*module.split("."))
        candidates |= {path, *(path / name for name in re.findall(r"\w+", names))}
    return {file for path in candidates if (file := path.with_suffix(".py")).is_file()}


@functools.cache
def _digest_with_imports(source: Path) -> str:
    files, unread = {source}, [source]
    while unread:
        found = _imported_files(unread.pop()) - files
        files |= found
        unread += found
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


class _ImportAwareCache(FunctionCache):
    """numba watches only a function's own file, so it would keep stale code after a callee changed."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (
            *super()._index_key(sig, codegen),
            _digest_with_imports(Path(self._py_func.__code__.co_filename)),
        )


# Policies share functions, each compiled for several record layouts. numba would warn, as of an experimental
# conversion, whenever one layout starts like another.
types.Record.can_convert_to = lambda self, context, other: None  # type: ignore[method-assign, assignment]


def _compile(function: Function, **options: Any) -> Function:
    # No fastmath: a journal must fold to the same decisions on every processor.
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(function, **options)
    dispatcher._cache = _ImportAwareCache(function)
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Compiles a function that allocates nothing, and so pays for no reference counting."""
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Like `compiled`, for a small function that is hot enough to be copied into its callers."""
    return _compile(function, _nrt=False, forceinline=True)


def threaded(function: Function) -> Function:
    """Compiles a long loop that may allocate, and lets other threads run meanwhile."""
    return _compile(function, nogil=True)


def record(**fields: Any) -> np.dtype:
    """A structured dtype: `record(total="f8", recent=("f4", 8))`."""
    return np.dtype(list(fields.items()), align=True)


def address_of(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def record_at(dtype: np.dtype) -> Any:
    """Makes `at(address)`, which gives the record stored there."""
    target = numba.from_dtype(dtype)

    @intrinsic
    def at(typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(target))

        return target(types.int64), generate

    return at


def array_at(dtype: Any, dimensions: int = 1) -> Any:
    """Makes `at(address, shape)`. `numba.carray` does the same, but only with reference counting on."""
    target = types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")

    @intrinsic
    def at(typing_context: Any, address: Any, shape: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            array = context.make_array(target)(context, builder)
            lengths = cgutils.unpack_tuple(builder, args[1])
            strides = [context.get_constant(types.int64, np.dtype(dtype).itemsize)]
            for length in reversed(lengths[1:]):
                strides.insert(0, builder.mul(strides[0], length))
            data = builder.inttoptr(args[0], array.data.type)
            context.populate_array(
                array, data=data, shape=lengths, strides=strides, itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return target(types.int64, types.UniTuple(types.int64, dimensions)), generate

    return at


def _with_itemsize(typing_context: Any, row: Any, itemsize: Any) -> Any:
    """A row of opaque records, given their true size. Iteration steps by that, whatever the callee's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(row)(context, builder, args[0])
        array.itemsize, array.strides = args[1], cgutils.pack_array(builder, [args[1]])
        return array._getvalue()

    return row(row, types.int64), generate


with_itemsize: Any = intrinsic(_with_itemsize)


def code_address(function: Any, argument_types: tuple[Any, ...], return_type: Any) -> int:
    """Compiles `function` for these types, and says where its machine code is."""
    function.compile(return_type(*argument_types))
    result = function.overloads[argument_types]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def caller(argument_types: tuple[Any, ...], return_type: Any) -> Any:
    """Makes `call(address, arguments)` for code found by `code_address`.

    Records travel as pointers, so the callee may have been compiled for other record types. That lets
    one compiled engine serve every policy.
    """

    @intrinsic
    def call(typing_context: Any, address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            convention = context.call_conv
            function_type = convention.get_function_type(return_type, argument_types)
            function = builder.inttoptr(args[0], function_type.as_pointer())
            values = [
                context.cast(builder, builder.extract_value(args[1], position), given, wanted)
                for position, (given, wanted) in enumerate(zip(arguments, argument_types, strict=True))
            ]
            status, result = convention.call_function(builder, function, return_type, argument_types, values)
            with builder.if_then(status.is_error, likely=False):
                convention.return_status_propagate(builder, status)
            return result

        return return_type(types.int64, arguments), generate

    return call
