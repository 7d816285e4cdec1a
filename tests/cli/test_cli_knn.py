import ctypes
import io
import struct

import numpy as np
import pytest
from point_files import read_points

HEADER = "query\tneighbor\tdistance"
POINTS = [(0, 0, 1), (3, 4, 1), (0, 0, 2.5)]
COLORS = [(255, 0, 0), (255, 0, 0), (0, 51, 255)]
TABLE = "".join(f"{x},{y},{z}\n" for x, y, z in POINTS)
GRAPH = ["0 2 1.5", "1 0 5.0", "2 0 1.5"]


def rows(program, *arguments, **options):
    header, *lines = program.values("knn", *arguments, **options)
    assert header == HEADER
    return [line.replace("\t", " ") for line in lines]


def saved(program, name, contents):
    (program.folder / name).write_bytes(
        contents.encode() if isinstance(contents, str) else contents
    )
    return name


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def records(program, *arguments, **options):
    assert program.output("knn", *arguments, "-o", "out.npy", **options) == ""
    return np.load(program.folder / "out.npy")


def ply(form, real="float"):
    """Has lists and other elements around the points, and their properties out of order."""
    header = (
        f"ply\nformat {form} 1.0\ncomment a b\nelement camera 1\nproperty list uchar short view\n"
        f"element vertex 3\nproperty uchar red\nproperty {real} z\nproperty list int16 uint8 tags\n"
        f"property {real} x\nproperty {real} y\nproperty uint8 green\nproperty uchar blue\n"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    )
    code = {"float": "f", "double": "d"}[real]
    body = [("Bhh", 2, -7, 7)]
    for tags, ((x, y, z), (r, g, b)) in enumerate(zip(POINTS, COLORS, strict=True)):
        body.append((f"B{code}h{tags}B2{code}2B", r, z, tags, *[9] * tags, x, y, g, b))
    body.append(("B3i", 3, 0, 1, 2))
    if form == "ascii":
        return (header + "".join(" ".join(map(str, row[1:])) + "\n" for row in body)).encode()
    order = "<" if "little" in form else ">"
    return header.encode() + b"".join(struct.pack(order + row[0], *row[1:]) for row in body)


def compress(planes):
    try:
        library = ctypes.CDLL("liblzf.so.1")
    except OSError:
        pytest.skip("there is no liblzf")
    packed = ctypes.create_string_buffer(2 * len(planes))
    size = library.lzf_compress(planes, len(planes), packed, len(packed))
    return struct.pack("<II", size, len(planes)) + packed.raw[:size]


def pcd(form, color_type="U"):
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x _ y z rgb\nSIZE 4 1 4 4 4\n"
        f"TYPE F U F F {color_type}\nCOUNT 1 2 1 1 1\nWIDTH 3\nHEIGHT 1\nPOINTS 3\nDATA {form}\n"
    ).encode()
    color = f"<{color_type.lower()}4"
    data = np.zeros(3, [("x", "<f4"), ("_", "u1", 2), ("y", "<f4"), ("z", "<f4"), ("rgb", color)])
    data["x"], data["y"], data["z"] = np.transpose(POINTS)
    data["rgb"] = np.dot(COLORS, [1 << 16, 1 << 8, 1]).astype("<u4").view(color)
    if form == "ascii":
        return header + "".join(f"{x} 0 0 {y} {z} {c}\n" for x, _, y, z, c in data).encode()
    if form == "binary":
        return header + data.tobytes()
    return header + compress(b"".join(data[name].tobytes() for name in data.dtype.names))


def vectors(dtype, values):
    return b"".join(struct.pack("<i", len(row)) + np.array(row, dtype).tobytes() for row in values)


def test_graph_queries_and_radius(program):
    assert rows(program, "-", text=TABLE) == GRAPH
    points = saved(program, "points.csv", "0\n3\nnan\n3\n")
    assert rows(program, points, "-", "-k", 10**9, text="1\nnan\n") == [
        "0 0 1.0",
        "0 1 2.0",
        "0 3 2.0",
    ]
    assert rows(program, points, "-", "--radius", 2, text="9\n1\n9\n5\n") == [
        *("1 0 1.0", "1 1 2.0", "1 3 2.0", "3 1 2.0", "3 3 2.0")
    ]
    assert rows(program, points, "--radius", 0) == ["1 3 0.0", "3 1 0.0"]
    assert rows(program, points, "-r3", "-k1") == ["0 1 3.0", "1 3 0.0", "3 1 0.0"]
    assert rows(program, points, "-r2", "-k2") == ["1 3 0.0", "3 1 0.0"]
    assert rows(program, "-") == rows(program, points, "-") == rows(program, "-", points) == []


def test_metrics_weights_and_methods(program):
    assert rows(program, "-", "--metric=manhattan", text=TABLE)[1] == "1 0 7.0"
    options = "--metric=sqeuclidean", "--weights=2,0,1"
    assert rows(program, "-", *options, text=TABLE)[1] == "1 0 18.0"
    for method in "brute", "tree", "ball_cover":
        assert rows(program, "-", "--method", method, text=TABLE) == GRAPH
    one_shot = "-", "--method=one_shot", "--representatives=3"
    assert rows(program, *one_shot, text=TABLE) == []
    assert rows(program, *one_shot, "--probes=2", text=TABLE) == GRAPH


def test_npy_output(program):
    found = records(program, "-", "-k4", text=npy(np.float32(POINTS)))
    assert found["distance"].dtype == np.float32
    assert found[0].tolist() == [(0, 2, 1.5), (0, 1, 5), (0, -1, np.inf), (0, -1, np.inf)]
    assert found["neighbor"][1:].tolist() == [[0, 2, -1, -1], [0, 1, -1, -1]]
    assert records(program, "-", "-r2", text=TABLE).tolist() == [(0, 2, 1.5), (2, 0, 1.5)]


@pytest.mark.parametrize("option", ["-k3", "-r1"])
def test_long_files_give_the_same_as_text_and_npy(program, option):
    """They span several blocks of reading and pieces of writing."""
    count = 40_000
    body = "".join(f"{i} 0 0\n" for i in range(count))
    header = f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {count}\nDATA ascii\n"
    found = records(program, "-", option, "--threads=3", text=header + body).ravel()
    assert (abs(found["query"] - found["neighbor"]) == found["distance"]).all()
    assert len(found) == (3 * count if option == "-k3" else 2 * count - 2)
    expected = [f"{query} {neighbor} {distance}" for query, neighbor, distance in found.tolist()]
    assert rows(program, "-", option, "--threads=3", text=body) == expected
    damaged = header + body.replace("\n30000 0", "\n30000 o").replace("\n39000 0", "\n39000 o")
    assert "line 30006: expected a number for y" in program.error("knn", "-", text=damaged)


CLOUDS = {
    "ply": lambda: ply("ascii"),
    "ply-windows": lambda: b"\xef\xbb\xbf" + ply("ascii").replace(b"\n", b" \r\n\r\n"),
    "ply-little": lambda: ply("binary_little_endian"),
    "ply-big": lambda: ply("binary_big_endian", "double"),
    "pcd": lambda: pcd("ascii"),
    "pcd-float-color": lambda: pcd("ascii", "F"),
    "pcd-binary": lambda: pcd("binary", "F") + bytes(100),
    "pcd-compressed": lambda: pcd("binary_compressed"),
    "table": lambda: npy(np.c_[POINTS, np.divide(COLORS, 255)]),
}


@pytest.mark.parametrize("form", CLOUDS)
def test_clouds(program, form):
    cloud = CLOUDS[form]()
    assert rows(program, "-", *["-c1-3"] * (form == "table"), text=cloud) == GRAPH
    found = records(program, "-", "--color-weight=4", "--metric=manhattan", "-k2", text=cloud)
    assert found["neighbor"][0].tolist() == [1, 2]
    assert found["distance"][0] == pytest.approx([7 / 5, 1.5 / 5 + 4 * 2.2])


@pytest.mark.parametrize("form", ["ply-little", "ply-big", "pcd-compressed"])
def test_a_cut_file_is_refused(program, form):
    cloud = CLOUDS[form]()
    for size in range(len(cloud) - 1, 0, -37):
        name = saved(program, f"cut.{form[:3]}", cloud[:size])
        error = program.error("knn", name, "-o", "out.tsv")
        assert "line " in error or "byte " in error
        assert not (program.folder / "out.tsv").exists()


@pytest.mark.parametrize(
    ("form", "old", "new", "message"),
    [
        ("ply", b"vertex 3", b"vertex 999999999999", "promises 999999999999 vertex records"),
        ("ply", b"vertex 3", b"vertex -3", "line 6: an element's count must be"),
        ("ply", b"vertex 3", b"point 3", "no element named vertex"),
        ("ply", b"face 1", b"face 2", "ends after 1 of its 2 face records"),
        ("ply", b"face 1", b"face 0", "line 21: the file holds more"),
        ("ply", b"float y", b"float w", "gives the points no y"),
        ("ply", b"float y", b"float X", "line 11: a point has more than one x"),
        ("ply", b"float y", b"real y", "line 11: 'real' is not a type"),
        ("ply", b"ascii", b"text", "line 2: 'text' is not a format"),
        ("ply", b"end_header\n", b"", "line 16: expected format, element"),
        ("ply", b" 2.5 ", b" 2.5x ", "line 20: expected a number for z, not '2.5x'"),
        ("ply", b" 51 255", b" 51", "line 20: expected a number for blue"),
        ("ply", b" 51 255", b" 51 255 7", "line 20: '7' is one number more"),
        ("ply-little", b"\x02\xf9\xff", b"\xfe\xf9\xff", "camera 0 of 1 does not fit"),
        ("ply-big", b"uchar short view", b"int64 short view", "camera 0 of 1 does not fit"),
        ("pcd", b"WIDTH 3", b"WIDTH 4", "line 7: WIDTH times HEIGHT differs"),
        ("pcd", b"SIZE 4 1", b"SIZE 2 1", "line 5: the field x cannot have"),
        ("pcd", b"COUNT 1 2", b"COUNT 1 1 2", "COUNT has more entries"),
        ("pcd", b"DATA ascii", b"DATA zip", "line 10: DATA must be"),
        ("pcd-binary", b"COUNT 1 2", b"COUNT 1 999999999999", "the header promises 3 point"),
        ("pcd-binary", b"3\nHEIGHT 1\nPOINTS 3", b"2", "holds more than its header"),
        ("pcd-compressed", b"COUNT 1 2", b"COUNT 1 3", "promises 3 points of 19 bytes"),
    ],
)
def test_damage_is_named(program, form, old, new, message):
    cloud = CLOUDS[form]()
    assert old in cloud
    assert message in program.error("knn", "-", text=cloud.replace(old, new, 1))


def test_a_binary_ply_that_was_copied_as_text(program):
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 2\n"
    header += "property int x\nproperty int y\nproperty int z\nend_header\n"
    cloud = header.encode() + struct.pack("<6i", 10, 0, 0, 0, 0, 0)
    assert rows(program, "-", text=cloud + b"\n") == ["0 1 10.0", "1 0 10.0"]
    assert "holds more" in program.error("knn", "-", text=cloud.replace(b"\n", b"\r\n"))


def test_a_mesh_is_not_taken_for_a_table(program):
    mesh = saved(program, "a.OBJ", "v 0 0 0\nv 0 1 0\nv 1 0 0\nf 1 2 3\n")
    assert "save it as PLY" in program.error("knn", mesh)


def test_damaged_compression(program):
    cloud = bytearray(pcd("binary_compressed"))
    cloud[cloud.index(b"compressed\n") + 19] = 255  # a match before the start
    assert "the compressed data from byte" in program.error("knn", "-", text=bytes(cloud))


def test_color_must_be_there_and_in_range(program):
    def error(text):
        return program.error("knn", "-", "--color-weight=1", text=text)

    assert "no colour" in error(ply("ascii").replace(b"green", b"alpha"))
    assert "point 0 has a colour of 255" in error(ply("ascii").replace(b"uchar red", b"float red"))
    assert "6 or 8 columns, not 3" in error(TABLE)


def test_vectors_and_arrays(program):
    doubled = np.multiply(POINTS, 2)
    expected = ["0 2 3.0", "1 0 10.0", "2 0 3.0"]
    for name, dtype in ("a.fvecs", "<f4"), ("a.BVECS", "u1"), ("a.ivecs", "<i4"):
        assert rows(program, saved(program, name, vectors(dtype, doubled))) == expected
    for array in np.asfortranarray(doubled, ">i2"), doubled[None]:
        assert rows(program, "-", text=npy(array)) == expected
    assert rows(program, "a.fvecs", "-", text=npy([0, 0, 2.1])) == [f"0 0 {2.1 - 2}"]
    assert "input has 1" in program.error("knn", "a.fvecs", "-", text=npy(np.zeros((3, 1))))
    for contents, message in [
        (vectors("<f4", doubled)[:-1], "byte 32: the file ends inside vector 2"),
        (vectors("<f4", [[1, 2], [1, 2, 3]]), "byte 12: vector 1 has 3 dimensions"),
        (b"\xff" * 8, "byte 0: vector 0 has -1 dimensions"),
    ]:
        assert message in program.error("knn", saved(program, "bad.fvecs", contents))
    assert "a.fvecs has 3 coordinates" in program.error("knn", "a.fvecs", "-", text="1,2\n3,4\n")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x y z\n0 0 1\n3\t4  1\n0 0 2.5", []),
        ("\ufeffSurvey;;\r\n\r\nX;Y;Z\r\n0;0;1\r\n;;\r\n3;4;1\r\n0;0;2,5\r\n", []),
        ("x,,y,z\n0,,0,1\n3,,4,1\n0,,0,2.5\n", []),
        (",x,y,z\n0,0,0,1\n1,3,4,1\n2,0,0,2.5\n", []),
        ('x,y,kind,z\n0,0,oak,1\n3,4,"ash, old",1\n0,0,elm,2.5\n', []),
        ("id,x,y,z\n7,0,0,1\n8,3,4,1\n9,0,0,2.5\n", ["--columns", "Z, 2-3"]),
        (TABLE + "1,NA,\n", ["--skip-missing"]),
        ("x,y,time\n" + TABLE, ["--weights=1,1,1"]),
        ("Two words\n" + TABLE.replace(",", " "), []),
    ],
)
def test_tables(program, text, options):
    assert rows(program, "-", *options, text=text) == GRAPH


def test_queries_are_matched_to_the_points_by_name(program):
    points = saved(program, "points.csv", "x,y,z\n" + TABLE)
    for queries in "Z;time;Y;X\n1;99;4;3\n", "a,b,c\n3,4,1\n", "3 4 1\n":
        assert rows(program, points, "-", text=queries) == ["0 1 0.0"]
    cloud = saved(program, "points.ply", ply("ascii"))
    assert rows(program, cloud, "-", text="y,x,z,time\n4,3,1,99\n") == ["0 1 0.0"]
    assert rows(program, "-", cloud, text="z,y,x\n1,4,3\n")[1] == "1 0 0.0"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE + "1,NA,2\n", [], "line 4: column 2 has no value"),
        (TABLE + "1,2,3m\n", [], "line 4: '3m' in column 3 is not a number"),
        ("1,2\n3,x\n", [], "line 2: 'x' in column 2 is not a number"),
        (TABLE + "1,2\n", [], "line 4: '1,2' has 2 cells"),
        ("ID,y,z\n" + TABLE, [], "line 1: 'ID' may not be a coordinate"),
        ("point_id,a,b\n" + TABLE, [], "line 1: 'point_id' may not be a coordinate"),
        ("x,y,intensity\n" + TABLE, [], "line 1: 'intensity' may not be a coordinate"),
        ("0,1,2\n0.5,1.5,2.5\n", [], "line 1: '0,1,2' could be column names"),
        ('"x" "y"\n"1" 0 0\n"2" 3 4\n', [], "has 3 cells, but the table has 2 columns"),
        (TABLE, ["-c1,4"], "there is no column '4'"),
        (TABLE, ["-c1-2,2"], "column 2 is chosen twice"),
    ],
)
def test_doubtful_tables(program, text, options, message):
    assert message in program.error("knn", "-", *options, text=text)


@pytest.mark.parametrize(
    "options",
    [
        *("-k0", "-kx", "-r-1", "-rnan", "--metric=cosine", "--method=kd", "--weights=1,2"),
        *("--probes=2", "--representatives=2", "--weights=1,1,1 --color-weight=1", "-", "a b"),
    ],
)
def test_wrong_command_lines(program, options):
    program.error("knn", "-", *options.split(), text=TABLE, status=2)


def test_a_gpu_gives_the_same(program):
    points = npy(np.random.default_rng(1).integers(0, 20, (3000, 3)))
    status, _, errors = program.run("knn", "-", "--device=cuda", text=TABLE)
    if status != 0:
        pytest.skip(errors)
    for option in "-k5", "-r2":
        on = [rows(program, "-", option, "--device", name, text=points) for name in ("cpu", "cuda")]
        assert on[0] == on[1]


def test_real_files_are_read_as_numpy_reads_them(program, real_data):
    """Each sampled point must find itself, or an earlier copy."""
    paths = [*real_data.glob("clouds/*"), *real_data.glob("vectors/*")]
    assert paths
    for path in (path for path in paths if path.suffix != ".txt"):
        color = path.suffix in (".ply", ".pcd") and path.name.startswith(("kinect", "pcl_color"))
        points = read_points(path, color)
        sample = points[:: len(points) // 20]
        options = ["--color-weight=1"] * color
        found = records(program, path, "-", "--method=brute", *options, text=npy(sample))[:, 0]
        solid = ~np.isnan(sample).any(1)
        assert ((found["distance"] == 0) == solid).all(), path
        np.testing.assert_array_equal(points[found["neighbor"][solid]], sample[solid])
