"""The interface of Python's `bz2` module, on every CPU or on a GPU.

`device` is "cpu", the default, or "cuda". `max_size` makes more decompressed bytes than that a
ValueError.
"""

import builtins
import contextlib
import io
import operator
import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

from lanewise import _native

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

__all__ = ["BZ2Compressor", "BZ2Decompressor", "BZ2File", "compress", "decompress", "open"]

# A file is read in pieces that grow, so that its first bytes come soon and the rest in parallel.
_FIRST_PIECE = 1 << 18
_PIECE_FOR_A_THREAD = 1 << 20
_LONGEST_PIECE = 32 << 20
_GROWTH = 8
_OUTPUT_FOR_A_PIECE = 8  # times its length, at a time

# Data is compressed in pieces too, so that Ctrl-C stops between them and leaves a sound stream.
_PLAIN_FOR_A_THREAD = 16 << 20
_PLAIN_FOR_A_GPU = 1 << 30


def _is_cpu(device: object) -> bool:
    return device is None or str(device) == "cpu"


def compress(
    data: "ReadableBuffer", compresslevel: SupportsIndex = 9, *, device: object = None
) -> bytes:
    """Return `data` as one bzip2 stream, in blocks of `compresslevel` times 100,000 bytes."""
    return _native._bzip2_compress(data, operator.index(compresslevel), device)


def decompress(
    data: "ReadableBuffer", *, max_size: SupportsIndex | None = None, device: object = None
) -> bytes:
    """Return the contents of every stream in `data`. Other bytes after a stream are ignored.

    Raises OSError for data that is damaged or not bzip2, and ValueError if it is cut short.
    """
    return _native._bzip2_decompress(data, max_size, device)


class _Coder:
    def __init__(self, device: object, **options: Any) -> None:
        self._coder: object = _native._bzip2_coder(device, **options)  # None once it has ended
        self._lock = threading.Lock()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


class BZ2Compressor(_Coder):
    """Compresses data that comes in pieces. It keeps them until every thread has work."""

    def __init__(self, compresslevel: SupportsIndex = 9, /, *, device: object = None) -> None:
        super().__init__(device, compresslevel=operator.index(compresslevel))
        threads = _native.get_threads()
        self._piece = threads * _PLAIN_FOR_A_THREAD if _is_cpu(device) else _PLAIN_FOR_A_GPU
        self._output: list[bytes] = []

    def _pieces(self, data: "ReadableBuffer") -> Iterable[Any]:
        if isinstance(data, bytes) and len(data) <= self._piece:
            return (data,)
        view = memoryview(data)
        if view.nbytes <= self._piece or not view.c_contiguous:
            return (data,)
        view = view.cast("B")
        return (view[first : first + self._piece] for first in range(0, len(view), self._piece))

    def _collect(self) -> bytes:
        output, self._output = b"".join(self._output), []
        return output

    def compress(self, data: "ReadableBuffer", /) -> bytes:
        """Take a piece, and return the next part of the stream, which may be empty."""
        with self._lock:
            if self._coder is None:
                raise ValueError("Compressor has been flushed")
            for piece in self._pieces(data):
                _native._bzip2_encode(self._coder, piece, False, self._output)
            return self._collect()

    def flush(self) -> bytes:
        """Return the rest of the stream. No more data may follow."""
        with self._lock:
            coder, self._coder = self._coder, None
            if coder is None:
                raise ValueError("Repeated call to flush()")
            _native._bzip2_encode(coder, b"", True, self._output)
            return self._collect()


class _Decoder(_Coder):
    def __init__(self, device: object, max_size: SupportsIndex | None, one_stream: bool) -> None:
        super().__init__(device, max_size=max_size, one_stream=one_stream)
        self._needs_input = True
        self._unused = b""
        self._error: Exception | None = None

    def _decode(self, data: "ReadableBuffer", last: bool, max_length: int, as_array: bool) -> Any:
        """Return what precedes any bad data, which is noted for `_check`."""
        try:
            output, self._needs_input, unused, self._error = _native._bzip2_decode(
                self._coder, data, last, max_length, as_array
            )
        except (KeyboardInterrupt, MemoryError):
            self._lose_place()
            raise
        if unused is not None:
            self._unused, self._needs_input, self._coder = unused, False, None
        return output

    def _lose_place(self) -> None:
        """Going on after an interruption would silently skip some of the contents."""
        self._error = OSError("An earlier call was interrupted, so decoding must start again")

    def _check(self) -> None:
        if self._error is not None:
            raise type(self._error)(*self._error.args)


class BZ2Decompressor(_Decoder):
    """Decompresses one stream that comes in pieces. The blocks in a piece decode in parallel."""

    def __init__(self, *, max_size: SupportsIndex | None = None, device: object = None) -> None:
        super().__init__(device, max_size, one_stream=True)

    @property
    def eof(self) -> bool:
        """Whether the stream has ended, and all its contents have been returned."""
        return self._coder is None

    @property
    def needs_input(self) -> bool:
        """Whether more output needs more input."""
        return self._needs_input

    @property
    def unused_data(self) -> bytes:
        """The bytes that followed the stream."""
        return self._unused

    def decompress(self, data: "ReadableBuffer", max_length: SupportsIndex = -1) -> bytes:
        """Take a piece, and return at most `max_length` bytes, or all if that is negative.

        Raises OSError for bad data, and EOFError after the stream's end.
        """
        with self._lock:
            self._check()
            if self.eof:
                raise EOFError("End of stream already reached")
            output: bytes = self._decode(data, False, operator.index(max_length), as_array=False)
            self._check()
            return output


class _Contents(io.RawIOBase):
    """The contents of a file's streams. Seeking decodes them again, as far as needed."""

    def __init__(self, file: Any, device: object, max_size: SupportsIndex | None) -> None:
        self._file = file
        self._settings = device, max_size
        threads = _native.get_threads()
        self._longest_piece = (
            min(threads * _PIECE_FOR_A_THREAD, _LONGEST_PIECE)
            if _is_cpu(device)
            else _LONGEST_PIECE
        )
        self._size: int | None = None
        self._origin = 0
        with contextlib.suppress(AttributeError, NotImplementedError, OSError):
            self._origin = file.tell()
        self._start()

    def _start(self) -> None:
        self._decoder = _Decoder(*self._settings, one_stream=False)
        self._piece = _FIRST_PIECE
        self._position = 0
        self._ready = memoryview(b"")

    def _take(self, most: int | None = None) -> memoryview:
        """Advance by at most so many bytes and return them. There are none only at the end."""
        decoder = self._decoder
        while not self._ready and decoder._coder is not None:
            decoder._check()
            self._ready = memoryview(b"")  # frees the last output before the next is made
            try:
                data = self._file.read(self._piece) if decoder._needs_input else b""
                last = decoder._needs_input and not data
                longest = _OUTPUT_FOR_A_PIECE * self._piece
                self._ready = memoryview(decoder._decode(data, last, longest, as_array=True))
            except KeyboardInterrupt:
                decoder._lose_place()
                raise
            self._piece = min(_GROWTH * self._piece, self._longest_piece)
        taken = self._ready[:most]
        self._ready = self._ready[len(taken) :]
        self._position += len(taken)
        if not taken and most != 0:
            self._size = self._position
        return taken

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._file.seekable())

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        with memoryview(buffer) as view, view.cast("B") as target:
            taken = self._take(len(target))
            target[: len(taken)] = taken
        return len(taken)

    def readall(self) -> bytes:
        parts = []
        while part := self._take():
            parts.append(part)
        return b"".join(parts)

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        if whence not in (io.SEEK_SET, io.SEEK_CUR, io.SEEK_END):
            raise ValueError(f"Invalid value for whence: {whence}")
        if whence == io.SEEK_END:
            while self._size is None:
                self._take()
            offset += self._size
        elif whence == io.SEEK_CUR:
            offset += self._position
        if offset < self._position or (self._decoder._error is not None and not self._ready):
            self._file.seek(self._origin)
            self._start()
        while self._position < offset and self._take(offset - self._position):
            pass
        return self._position


class BZ2File(io.BufferedIOBase):
    """A binary file of bzip2 streams, given by its path or as an open file.

    `mode` is "r" to read every stream, "w" to write one, "x" to do that in a new file, or "a" to
    add one. It may end with "b". Reading a file that is cut short raises EOFError.
    """

    def __init__(
        self,
        filename: Any,
        mode: str = "r",
        *,
        compresslevel: SupportsIndex = 9,
        max_size: SupportsIndex | None = None,
        device: object = None,
    ) -> None:
        self._file: Any = None
        self._reader: io.BufferedReader[_Contents] | None = None
        self._compressor: BZ2Compressor | None = None
        self._written = 0
        self._lock = threading.RLock()
        if not 1 <= operator.index(compresslevel) <= 9:
            raise ValueError("compresslevel must be between 1 and 9")
        if mode not in ("", "r", "rb", "w", "wb", "x", "xb", "a", "ab"):
            raise ValueError(f"Invalid mode: {mode!r}")
        self._owns_file = isinstance(filename, str | bytes | os.PathLike)
        if not self._owns_file and not hasattr(filename, "read") and not hasattr(filename, "write"):
            raise TypeError("filename must be a str, bytes, file or PathLike object")
        letter = mode[:1] or "r"
        self.mode = "rb" if letter == "r" else "wb"
        # A device that fails must do so before an existing file is emptied.
        if letter != "r":
            self._compressor = BZ2Compressor(compresslevel, device=device)
        self._file = builtins.open(filename, letter + "b") if self._owns_file else filename  # noqa: SIM115
        if letter == "r":
            self._reader = io.BufferedReader(_Contents(self._file, device, max_size), _FIRST_PIECE)

    @property
    def closed(self) -> bool:
        """Whether the file has been closed."""
        return self._file is None

    @property
    def name(self) -> Any:
        """The name of the file beneath."""
        return self._open_file().name

    def close(self) -> None:
        """Finish the stream if writing, and close the file unless it was given open."""
        with self._lock:
            file, compressor = self._file, self._compressor
            self._file = self._reader = self._compressor = None
            if file is None:
                return
            try:
                if compressor is not None:
                    _write_all(file, compressor.flush())
            finally:
                if self._owns_file:
                    file.close()

    def _open_file(self) -> Any:
        if self._file is None:
            raise ValueError("I/O operation on closed file")
        return self._file

    def _contents(self) -> "io.BufferedReader[_Contents]":
        if self._reader is None:
            self._open_file()
            raise io.UnsupportedOperation("File not open for reading")
        return self._reader

    def fileno(self) -> int:
        """Return the descriptor of the file beneath."""
        return int(self._open_file().fileno())

    def readable(self) -> bool:
        """Say whether the file was opened for reading."""
        self._open_file()
        return self._reader is not None

    def writable(self) -> bool:
        """Say whether the file was opened for writing."""
        return not self.readable()

    def seekable(self) -> bool:
        """Say whether the file is being read, from one that can seek."""
        return self.readable() and self._contents().seekable()

    def peek(self, n: int = 0) -> bytes:
        """Return some of the next bytes without advancing. There are none only at the end."""
        return self._contents().peek(n)

    def read(self, size: int | None = -1) -> bytes:
        """Return `size` bytes, or fewer at the end. A negative size means all."""
        return self._contents().read(size)

    def read1(self, size: int = -1) -> bytes:
        """Return at most `size` bytes, decoding no more than it takes to have some."""
        return self._contents().read1(size)

    def readinto(self, b: "WriteableBuffer") -> int:
        """Fill a buffer, or less of it at the end, and return the number of bytes."""
        return self._contents().readinto(b)

    def readline(self, size: SupportsIndex = -1) -> bytes:  # type: ignore[override]
        """Return the next line with its newline, but at most `size` bytes unless it is negative."""
        return self._contents().readline(operator.index(size))

    def readlines(self, size: int = -1) -> list[bytes]:
        """Return the remaining lines, or if `size` is positive, until they hold that many bytes."""
        return self._contents().readlines(operator.index(size))

    def write(self, data: "ReadableBuffer") -> int:
        """Compress bytes and return how many. The file is complete only when it is closed."""
        count = len(data) if isinstance(data, bytes) else memoryview(data).nbytes
        with self._lock:
            if (compressor := self._compressor) is None:
                self._open_file()
                raise io.UnsupportedOperation("File not open for writing")
            for piece in compressor._pieces(data):
                _native._bzip2_encode(compressor._coder, piece, False, compressor._output)
                if compressor._output:
                    _write_all(self._file, compressor._collect())
            self._written += count
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move within the contents, when reading. Going back decodes again from the start."""
        return self._contents().seek(offset, whence)

    def tell(self) -> int:
        """Return the position in the contents."""
        return self._contents().tell() if self.readable() else self._written


def _write_all(file: Any, data: bytes) -> None:
    """An unbuffered file may take only a part at a time."""
    while data:
        count = file.write(data)
        data = data[count:] if isinstance(file, io.RawIOBase) else b""


def open(
    filename: Any,
    mode: str = "rb",
    compresslevel: SupportsIndex = 9,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *,
    max_size: SupportsIndex | None = None,
    device: object = None,
) -> Any:
    """Return a BZ2File, or for a mode with "t", a text file around one."""
    text_options = {"encoding": encoding, "errors": errors, "newline": newline}
    if "t" in mode and "b" in mode:
        raise ValueError(f"Invalid mode: {mode!r}")
    for name, value in text_options.items():
        if value is not None and "t" not in mode:
            raise ValueError(f"Argument '{name}' not supported in binary mode")
    file = BZ2File(
        filename,
        mode.replace("t", ""),
        compresslevel=compresslevel,
        max_size=max_size,
        device=device,
    )
    if "t" not in mode:
        return file
    return io.TextIOWrapper(file, io.text_encoding(encoding), errors, newline)
