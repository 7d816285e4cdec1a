"""What the extension asks of each array library. A library is used only once the caller has."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

_CUDA_DEVICE_TYPES = (2, 13)  # DLPack's numbers for device and managed memory
_LEGACY_STREAM = 1  # DLPack's number for the stream that CUDA calls 0

# A DLPack capsule; the stream that it is ready on; and an object that keeps that stream alive, or
# None if the library has no current stream, so that the call must wait for its own work.
Export = tuple[Any, int, Any]


def _on_gpu(x: Any) -> bool:
    return x.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES


def _refuse_masked_rows(rows: Any, depth: int) -> None:
    for row in rows:
        if isinstance(row, np.ma.MaskedArray):
            raise TypeError("holds a masked array, whose mask would be ignored")
        if depth > 1 and isinstance(row, list | tuple):
            _refuse_masked_rows(row, depth - 1)


def _view_as_numpy(x: Any) -> Any:
    """Return an ndarray that shares the memory of x, or None."""
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError("is a masked array, whose mask would be ignored; use its filled()")
    if isinstance(x, np.ndarray):
        if type(x).__array_ufunc__ is not np.ndarray.__array_ufunc__:
            raise TypeError(f"{type(x).__name__} has its own arithmetic; pass numpy.asarray of it")
        return np.asarray(x)
    if isinstance(x, np.generic):
        return None
    if hasattr(x, "__dlpack__") and not hasattr(x, "__array__"):
        return np.from_dlpack(x)
    try:
        return np.asarray(memoryview(x))
    except TypeError:
        return None


class Kind:
    """NumPy, and anything else that has no adapter of its own. The results are NumPy arrays."""

    exchange: Any = None
    """The capsule of DLPack's C exchange interface, which spares the call to export."""

    shortcuts: tuple[Any, ...] | None = None
    """What shortcuts.c needs to answer for accept and empty."""

    def accept(self, x: Any, written: bool) -> Any:
        """Return the array to use for an argument, or raise if it would be misread."""
        if hasattr(x, "__dlpack_device__") and _on_gpu(x):
            return x
        view = _view_as_numpy(x)
        if view is not None:
            return view
        if written:
            raise TypeError(f"must be an array that can be written, not {type(x).__name__}")
        array = np.asarray(x)
        if array.ndim > 1 and isinstance(x, list | tuple):
            _refuse_masked_rows(x, array.ndim - 1)
        return array

    def export(self, x: Any, stream: int | None) -> Export:
        """Export x for use on `stream`, or if that is None on the library's current one."""
        if not _on_gpu(x):
            return x.__dlpack__(), 0, None
        try:
            capsule = x.__dlpack__(stream=stream or _LEGACY_STREAM, max_version=(1, 0))
        except TypeError:  # the protocol's way to find an exporter from before version 1
            capsule = x.__dlpack__(stream=stream or _LEGACY_STREAM)
        return capsule, stream or 0, None

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None) -> Any:
        """Return a new array beside `like`, or None to be given one through adopt."""
        return np.empty(shape, dtype or like.dtype)

    def adopt(self, capsule: Any, device: tuple[int, int]) -> Any:
        """Return an array that owns a finished result."""
        return np.from_dlpack(_Exporter(capsule, device))

    def cast(self, x: Any, dtype: str) -> Any:
        return x.astype(dtype)

    def cast_plain(self, x: Any, dtype: str) -> Any:
        """Cast an array of Python's numbers, unless that does more than round floats."""
        with np.errstate(all="ignore"):
            cast = x.astype(dtype)
        kept = np.isinf(cast) == np.isinf(x) if cast.dtype.kind == "f" else cast == x
        return cast if kept.all() else x

    def move(self, x: Any, source: int, destination: int) -> Any:
        return x if source == destination else np.moveaxis(x, source, destination)

    def pack(self, x: Any, source: int, destination: int) -> Any:
        """Return a row-major, aligned, native-endian copy of x with an axis moved."""
        if not isinstance(x, np.ndarray):
            raise ValueError("must be contiguous along the axis of the call")
        moved = self.move(x, source, destination)
        if x.dtype == bool:  # every true byte becomes 1
            return moved.view(np.uint8).astype(bool, order="C")
        return moved.astype(x.dtype if x.dtype.names else x.dtype.newbyteorder("="), order="C")

    def unpack(self, x: Any, packed: Any, source: int, destination: int) -> None:
        """Copy back what pack returned."""
        self.move(x, source, destination)[...] = packed

    def capturing(self, gpu: int) -> bool:
        return False

    def lend(self, gpu: int, size: int) -> tuple[int, Any] | None:
        """Return the address and owner of idle GPU memory, or None to have the driver asked."""
        return None


class _Exporter:
    def __init__(self, capsule: Any, device: tuple[int, int]) -> None:
        self._capsule = capsule
        self._device = device

    def __dlpack__(self, **_options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device


class _Torch(Kind):
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._tensor = torch.Tensor
        self.exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        # Code from torch.compile uses these, which take half the time of the public calls.
        with contextlib.suppress(AttributeError):
            self.shortcuts = (
                torch.Tensor,
                vars(torch),
                torch._C._increment_version,
                getattr(torch._C, "_cuda_getDevice", None),
                torch._C._dynamo.guards._empty_strided_cuda,
            )

    def accept(self, x: Any, written: bool) -> Any:
        if x.requires_grad:
            raise ValueError("requires a gradient, which lanewise does not compute; use detach()")
        if type(x) is not self._tensor:
            if type(x).__torch_dispatch__ is not self._tensor.__torch_dispatch__:
                raise TypeError(f"{type(x).__name__} is not a plain tensor")
            x = x.as_subclass(self._tensor)
        if x.is_neg() or x.is_conj():
            if written:
                raise ValueError("is a negated or conjugated view, which cannot be written")
            return x.resolve_neg().resolve_conj()
        if written:
            self._torch.autograd.graph.increment_version(x)
        return x

    def export(self, x: Any, stream: int | None) -> Export:
        if not x.is_cuda:
            return x.__dlpack__(), 0, None
        with self._torch.cuda.device(x.device):
            current = self._torch.cuda.current_stream()
            chosen = current.cuda_stream if stream is None else stream
            return x.__dlpack__(stream=chosen or _LEGACY_STREAM), chosen, current

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None) -> Any:
        chosen = like.dtype if dtype is None else getattr(self._torch, dtype)
        try:
            if len(shape) > 1:
                return like.new_empty(*shape, dtype=chosen)  # parsed faster than a tuple
            return like.new_empty_strided(shape, (1,) if shape else (), dtype=chosen)
        except self._torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None

    def adopt(self, capsule: Any, device: tuple[int, int]) -> Any:
        return self._torch.from_dlpack(capsule)

    def cast(self, x: Any, dtype: str) -> Any:
        return x.to(getattr(self._torch, dtype))

    def move(self, x: Any, source: int, destination: int) -> Any:
        return x if source == destination else x.movedim(source, destination)

    def pack(self, x: Any, source: int, destination: int) -> Any:
        moved = self.move(x, source, destination)
        return self.empty(x, tuple(moved.shape), None).copy_(moved)

    def capturing(self, gpu: int) -> bool:
        with self._torch.cuda.device(gpu):
            return bool(self._torch.cuda.is_current_stream_capturing())

    def lend(self, gpu: int, size: int) -> tuple[int, Any] | None:
        if self.capturing(gpu):
            return None
        try:
            block = self._torch.empty(size, dtype=self._torch.uint8, device=f"cuda:{gpu}")
        except self._torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None
        self._torch.cuda.current_stream(gpu).synchronize()
        return block.data_ptr(), block


class _CuPy(Kind):
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def accept(self, x: Any, written: bool) -> Any:
        return x

    def export(self, x: Any, stream: int | None) -> Export:
        with x.device:
            current = self._cupy.cuda.get_current_stream()
            chosen = current.ptr if stream is None else stream
            return x.__dlpack__(stream=chosen or _LEGACY_STREAM), chosen, current

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None) -> Any:
        with like.device:
            return self._cupy.empty(shape, dtype or like.dtype)

    def cast(self, x: Any, dtype: str) -> Any:
        with x.device:
            return x.astype(dtype)

    def pack(self, x: Any, source: int, destination: int) -> Any:
        with x.device:
            return self.move(x, source, destination).copy(order="C")

    def unpack(self, x: Any, packed: Any, source: int, destination: int) -> None:
        with x.device:
            super().unpack(x, packed, source, destination)

    def capturing(self, gpu: int) -> bool:
        return bool(self._cupy.cuda.get_current_stream(gpu).is_capturing())

    def lend(self, gpu: int, size: int) -> tuple[int, Any] | None:
        if self.capturing(gpu):
            return None
        with self._cupy.cuda.Device(gpu):
            block = self._cupy.cuda.alloc(size)
            self._cupy.cuda.get_current_stream().synchronize()
        return block.ptr, block


class _Jax(Kind):
    """Its arrays never change, so results are made outside it, with 64 bits in any mode."""

    def __init__(self, jax: Any) -> None:
        self._jax = jax

    def accept(self, x: Any, written: bool) -> Any:
        if isinstance(x, self._jax.core.Tracer):
            raise TypeError("is being traced; call lanewise outside jit, grad and vmap")
        if written:
            raise TypeError("is a JAX array, which cannot be written")
        return x

    def export(self, x: Any, stream: int | None) -> Export:
        return super().export(x.block_until_ready(), stream)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str | None) -> Any:
        return None

    def adopt(self, capsule: Any, device: tuple[int, int]) -> Any:
        with self._jax.enable_x64(True):
            return self._jax.numpy.from_dlpack(_Exporter(capsule, device))

    def cast(self, x: Any, dtype: str) -> Any:
        with self._jax.enable_x64(True):
            return x.astype(dtype)

    def move(self, x: Any, source: int, destination: int) -> Any:
        with self._jax.enable_x64(True):
            return x if source == destination else self._jax.numpy.moveaxis(x, source, destination)

    def pack(self, x: Any, source: int, destination: int) -> Any:
        moved = self.move(x, source, destination)
        with self._jax.enable_x64(True):
            return moved.ravel().reshape(moved.shape)


NUMPY = Kind()

# Each library's adapter, and how to find its array types.
_LIBRARIES: dict[str, tuple[Callable[[Any], Kind], Callable[[Any], Any]]] = {
    "torch": (_Torch, lambda torch: torch.Tensor),
    "cupy": (_CuPy, lambda cupy: cupy.ndarray),
    "jax": (_Jax, lambda jax: (jax.Array, jax.core.Tracer)),
}


@functools.cache
def _adapter(library: str) -> Kind:
    return _LIBRARIES[library][0](sys.modules[library])


class _ByType(dict[type, Kind]):
    def __missing__(self, array_type: type) -> Kind:
        kind = NUMPY
        for library, (_, array_types) in _LIBRARIES.items():
            module = sys.modules.get(library)
            if module is not None and issubclass(array_type, array_types(module)):
                kind = _adapter(library)
        return self.setdefault(array_type, kind)


BY_TYPE = _ByType()
