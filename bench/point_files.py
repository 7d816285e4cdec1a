"""Read the sample clouds and vectors without lanewise, for the benchmark and the tests."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np


def unpack_lzf(packed: bytes, size: int) -> bytes:
    """Decompress with the system's liblzf."""
    unpacked = ctypes.create_string_buffer(size)
    if ctypes.CDLL("liblzf.so.1").lzf_decompress(packed, len(packed), unpacked, size) != size:
        raise ValueError("the compressed data is damaged")
    return unpacked.raw


def read_pcd(path: Path) -> dict[str, Any]:
    """Return the fields of a PCD file whose fields each hold one number."""
    with path.open("rb") as file:
        header: dict[str, list[str]] = {}
        while "DATA" not in header:
            keyword, *words = file.readline().decode().split()
            header[keyword] = words
        data = file.read()
    kinds = zip(header["FIELDS"], header["TYPE"], header["SIZE"], strict=True)
    fields = [(name, np.dtype(f"<{kind.lower()}{size}")) for name, kind, size in kinds]
    count = int(header["POINTS"][0])
    if header["DATA"] == ["binary_compressed"]:
        packed_size, size = np.frombuffer(data, "<u4", 2).tolist()
        planes = unpack_lzf(data[8 : 8 + packed_size], size)
        starts = np.cumsum([0] + [count * kind.itemsize for _, kind in fields])
        return {
            name: np.frombuffer(planes, kind, count, start)
            for (name, kind), start in zip(fields, starts, strict=False)
        }
    text = header["DATA"] == ["ascii"]
    records = np.loadtxt(data.splitlines(), fields) if text else np.frombuffer(data, fields, count)
    return {name: records[name] for name, _ in fields}


def read_ply(path: Path) -> dict[str, Any]:
    """Return the properties of a little-endian PLY file that has only vertices."""
    header, _, data = path.read_bytes().partition(b"end_header\n")
    lines = [line.split() for line in header.decode().splitlines()]
    kinds = {"float": "<f4", "uchar": "u1"}
    fields = [(words[2], kinds[words[1]]) for words in lines if words[0] == "property"]
    records = np.frombuffer(data, fields)
    return {name: records[name] for name, _ in fields}


def read_points(path: Path, color: bool = False) -> Any:
    """Return a row for each point. A cloud's is x, y and z, and with `color` also r, g and b."""
    if path.suffix == ".csv":
        return np.loadtxt(path, delimiter=",")
    if path.suffix.endswith("vecs"):
        kind = np.dtype({"f": "<f4", "b": "u1", "i": "<i4"}[path.suffix[1]])
        lead = 4 // kind.itemsize
        dimensions = np.fromfile(path, "<i4", 1)[0]
        return np.fromfile(path, kind).reshape(-1, lead + dimensions)[:, lead:].copy()
    fields = read_pcd(path) if path.suffix == ".pcd" else read_ply(path)
    columns = [fields[axis] for axis in "xyz"]
    if color and "red" in fields:
        columns += [fields[channel] / 255 for channel in ("red", "green", "blue")]
    elif color:
        packed = fields["rgb" if "rgb" in fields else "rgba"].view("<u4")
        columns += [(packed >> shift & 255) / 255 for shift in (16, 8, 0)]
    return np.stack(columns, 1).astype(np.float32)
