import csv
import runpy
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def table(i, j, shifts):
    rows = np.column_stack([i, j, shifts]).astype(np.int64)
    return rows[np.lexsort(rows.T[::-1])]


def random_system(rng, count):
    """A triclinic cell of either hand, often unreduced, and positions well outside it."""
    cell = (np.eye(3) + rng.uniform(-0.3, 0.3, (3, 3))) * rng.choice([-2.5, 2.5]) * np.cbrt(count)
    positions = rng.uniform(-0.2, 1.2, (count, 3)) @ cell
    cell[1] += rng.integers(-1, 2) * cell[0]
    pbc = rng.random(3) < 0.7
    return positions + (rng.integers(-3, 4, (count, 3)) * pbc) @ cell, cell, pbc


@pytest.mark.parametrize("name", ["numpy-cpu", "numpy-cuda"])
def test_pairs_equal_ases(name, kind_named, rng):
    kind = kind_named(name)
    reference = pytest.importorskip("ase.neighborlist").primitive_neighbor_list
    for count in [1, 2, 3, 5, 8, 20, 60, 129, 300, 700] * 2:
        positions, cell, pbc = random_system(rng, count)
        cutoff = rng.uniform(1, 5)
        i, j, shifts, d, vectors = kind.run(
            lw.neighbor_list, positions, cutoff, cell, pbc, quantities="ijSdD"
        )
        expected = reference("ijS", pbc, cell, positions, cutoff)
        np.testing.assert_array_equal(table(i, j, shifts), table(*expected))
        np.testing.assert_allclose(vectors, positions[j] - positions[i] + shifts @ cell, atol=1e-12)
        np.testing.assert_allclose(d, np.linalg.norm(vectors, axis=1))


@pytest.mark.parametrize("name", ["numpy-cpu", "numpy-cuda"])
def test_real_structures(name, kind_named, real_data):
    kind = kind_named(name)
    read = pytest.importorskip("ase.io").read
    with (real_data / "atoms/expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert rows
    for row in rows:
        atoms = read(real_data / "atoms" / row["file"], 0)
        system = atoms.positions, float(row["cutoff"]), atoms.cell, atoms.pbc
        assert len(kind.run(lw.neighbor_list, *system)[0]) == int(row["full_list_pairs"]), row


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_layouts_agree(kind, rng, dtype):
    positions, cell, pbc = random_system(rng, 200)
    system = positions.astype(dtype), 3.0, cell.astype(dtype), pbc
    i, j, shifts, d = lw.neighbor_list(*system, quantities="ijSd")
    assert (i.dtype, shifts.dtype, d.dtype) == (np.int64, np.int32, dtype)
    starts, second, counts = kind.run(lw.neighbor_list, *system, quantities="ojn")
    np.testing.assert_array_equal(second, j)
    np.testing.assert_array_equal(counts, np.bincount(i, minlength=200))
    np.testing.assert_array_equal(starts, np.r_[0, counts.cumsum()])
    matrix, lengths = kind.run(
        lw.neighbor_list, *system, quantities="jd", padded=True, width=2, index_bits=32
    )
    assert (matrix.shape, matrix.dtype) == ((200, counts.max()), np.int32)
    np.testing.assert_array_equal(matrix[matrix >= 0], j)
    np.testing.assert_array_equal(lengths[matrix >= 0], d)
    assert lw.count_neighbors(*system, half=True) * 2 == len(i) > 0


def test_a_batch_is_its_systems_in_turn(kind, rng):
    systems = [random_system(rng, count) for count in (4, 1, 150, 9)]
    positions, cells, flags = zip(*systems, strict=True)
    offsets = np.r_[0, np.cumsum([len(each) for each in positions])]
    batch = np.concatenate(positions), 4.0, np.array(cells), np.array(flags)
    found = kind.run(lw.neighbor_list, *batch, offsets=offsets)
    expected = []
    for first, (points, cell, pbc) in zip(offsets, systems, strict=False):
        i, j, shifts = lw.neighbor_list(points, 4.0, cell, pbc)
        expected.append(table(i + first, j + first, shifts))
    np.testing.assert_array_equal(table(*found), np.concatenate(expected))


def test_ways_to_give_a_cell(kind):
    def count(*arguments, **options):
        return len(kind.run(lw.neighbor_list, *arguments, quantities="i", **options))

    pair = np.array([[0, 0, 0], [0, 0, 2]])
    assert count(pair, 3) == 2
    assert count(pair, 3, [2.5, 2.5, 0], [True, True, False]) == 10
    assert count(pair, 3, np.diag([2.5, 2.5, 0]), np.array([1, 1, 0])) == 10
    assert count(pair, 3, np.eye(3), False) == 2
    assert count(pair, 2.5, [2, 2, 2], np.array([True] * 3), offsets=[0, 1, 1, 2]) == 12
    assert count(np.zeros((1, 6)), 1.1, np.ones(6)) == 12
    assert count(np.zeros((0, 2)), 1) == 0


def test_verlet_list_always_holds_the_pairs(kind, rng):
    positions, cell, pbc = random_system(rng, 150)
    verlet = lw.VerletList(3.0, 0.5, quantities="ijSd", **kind.options)
    for _ in range(12):
        positions = positions + rng.uniform(-0.05, 0.05, positions.shape)
        i, j, shifts, d = kind.get(verlet.update(kind.put(positions), cell, pbc))
        exact = lw.neighbor_list(positions, 3.0, cell, pbc)
        np.testing.assert_array_equal(table(i[d < 3], j[d < 3], shifts[d < 3]), table(*exact))
    assert 1 < verlet.builds < 6


def test_verlet_list_notices_every_change():
    verlet = lw.VerletList(1, 0.3, quantities="i")
    assert len(verlet.update([[0.0], [0.5]])) == 2
    assert len(verlet.update([[0.0], [2.0]])) == 0
    assert len(verlet.update([[0.0], [2.0]], [2.5])) == 2
    assert len(verlet.update([[0.0], [2.0]], [2.5], offsets=[0, 1, 2])) == 0
    assert len(verlet.update([[0.0], [2.0], [2.1]])) == 2
    with pytest.raises(ValueError, match="not finite"):
        verlet.update([[0.0], [2.0], [np.nan]])
    with pytest.raises(ValueError, match="skin"):
        lw.VerletList(1, -0.1)


def test_cell_list_puts_neighbors_in_adjacent_cells(kind, rng):
    for _ in range(4):
        positions, cell, pbc = random_system(rng, 500)
        found = lw.cell_list(kind.put(positions), 2.0, cell, pbc, **kind.options)
        ids, ordered, offsets, counts, coordinates = kind.get(found[:5])
        np.testing.assert_array_equal(ordered, positions[ids])
        np.testing.assert_array_equal(offsets, np.r_[0, counts.cumsum()])
        np.testing.assert_array_equal(coordinates, np.unique(coordinates, axis=0))
        assert len(counts) > 100
        places = np.repeat(coordinates, counts, axis=0)[np.argsort(ids)]
        np.testing.assert_array_equal(ids, np.lexsort(places.T[::-1]))
        i, j = lw.neighbor_list(positions, 2.0, cell, pbc, quantities="ij")
        steps = abs(places[i] - places[j])
        assert np.minimum(steps, np.where(pbc, found.slices - steps, 2)).max() == 1
    assert lw.cell_list(np.zeros((0, 3)), 1).offsets.tolist() == [0]


def test_a_rare_dense_clump_is_searched_again(rng):
    """The sample that sizes the CPU's store of hits cannot foresee every such list."""
    positions = rng.uniform(0, 1e6, (200_000, 3))
    clump = np.arange(1000, 1500)
    positions[clump] = 5.0
    i, j = lw.neighbor_list(positions, 1.0, quantities="ij")
    np.testing.assert_array_equal(i, np.repeat(clump, 499))
    np.testing.assert_array_equal(j.reshape(500, 499).sum(1), clump.sum() - clump)
    j = lw.neighbor_list([[0.0]], 3000.5, [1.0], quantities="S")
    np.testing.assert_array_equal(np.sort(j[:, 0]), np.r_[-3000:0, 1:3001])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"positions": np.zeros(3)}, ValueError, "positions"),
        ({"positions": np.zeros((2, 7))}, ValueError, "positions"),
        ({"positions": np.zeros((2, 3), complex)}, TypeError, "positions"),
        ({"positions": [[0, 0, np.inf]]}, ValueError, "particle 0 is not finite"),
        ({"cutoff": -1}, ValueError, "cutoff"),
        ({"cutoff": None}, TypeError, "cutoff"),
        ({"cell": np.eye(2)}, ValueError, "cell"),
        ({"cell": np.diag([1, 1, 0])}, ValueError, "cell"),
        ({"pbc": True}, ValueError, "cell"),
        ({"pbc": [True, False]}, ValueError, "pbc"),
        ({"quantities": "ix"}, ValueError, "quantities"),
        ({"quantities": "ii"}, ValueError, "quantities"),
        ({"quantities": 3}, TypeError, "quantities"),
        ({"offsets": [0, 1]}, ValueError, "offsets"),
        ({"offsets": []}, ValueError, "offsets"),
        ({"width": 3}, ValueError, "padded"),
        ({"index_bits": 16}, ValueError, "index_bits"),
    ],
)
def test_bad_input(options, error, words):
    with pytest.raises(error, match=words):
        lw.neighbor_list(**{"positions": np.zeros((2, 3)), "cutoff": 1} | options)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_pytorch_example_conserves_energy(device, kind_named):
    kind_named(f"torch-{device}")
    energies = runpy.run_path(str(EXAMPLES / "torch_potential.py"))["simulate"](device, 4, 50)
    assert np.ptp(energies) < 1e-3 * abs(energies[0])


@pytest.mark.parametrize(("device", "count"), [("cpu", 70_000), ("cuda", 1 << 21)])
def test_a_trial_of_the_first_points_changes_no_result(kind_named, device, count):
    """With this many points, searches first see whether the pairs could fit in memory."""
    kind_named(f"numpy-{device}")
    line = np.arange(count, dtype=np.float32).reshape(-1, 1)
    index = lw.KnnIndex(line, device=device)
    expected = np.stack([np.arange(-1, count - 1), np.arange(1, count + 1)], 1).ravel()[1:-1]
    assert (index.radius_graph(1)[1] == expected).all()
    i, j = lw.neighbor_list(line, 1.5, quantities="ij", device=device)
    assert (j[np.lexsort((j, i))] == expected).all()
    if device == "cuda":
        with pytest.raises(MemoryError, match=r"^radius: gives at least \d{1,11} "):
            index.radius_graph(count)
        with pytest.raises(MemoryError, match=r"^cutoff: gives at least \d{1,11} "):
            lw.neighbor_list(line, count, device=device)
