import bz2
import csv

import pytest

CUBE = 'Lattice="10 0 0 0 10 0 0 0 10"'
ATOMS = "H 0.5 5 5\nO 39.5 5 -15\n"
FRAME = f"2\n{CUBE}\n{ATOMS}"
HEADER = "frame\ti\tj\tsx\tsy\tsz\tdistance"


def counts(program, text, *options):
    return program.values("neighbors", "-", "--cutoff", 1.5, "--count", *options, text=text)


def test_table(program):
    text = FRAME + "0\nempty\n" + "3\nno cell\nC 9 9 9\nC 0 0 0\nC 0 1.25 0\n"
    rows = ["0 0 1 -4 0 2 1.0", "0 1 0 4 0 -2 1.0", "2 1 2 0 0 0 1.25", "2 2 1 0 0 0 1.25"]
    rows = [row.replace(" ", "\t") for row in rows]
    assert program.values("neighbors", "-", "--cutoff", 1.5, text=text) == [HEADER, *rows]
    assert program.values("neighbors", "-", "-r1.5", "--half", text=text) == [HEADER, *rows[::2]]
    assert counts(program, text) == ["2", "0", "2"]


def test_frames_keep_their_numbers_across_batches(program):
    rows = program.values("neighbors", "-", "-r1.5", "--half", text=FRAME * 5000)
    assert rows[1:] == [f"{frame}\t0\t1\t-4\t0\t2\t1.0" for frame in range(5000)]


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        (FRAME.replace("\n", "\r\n"), 2),
        (FRAME.replace("\n", "\r"), 2),
        ("\ufeff" + FRAME.rstrip(), 2),
        ("\n" + FRAME.replace(" ", "\t") + "\n\n", 2),
        (f'2\nBob\'s run, note="a \\" Lattice=1" {CUBE} energy = -1\n{ATOMS}', 2),
        (f"2\nLattice = [[10, 0, 0], [0, 10, 0], [0, 0, 10]] pbc=[T, T, True]\n{ATOMS}", 2),
        (f"2\n{CUBE.lower()}\n{ATOMS}", 2),
        (f'2\n{CUBE} pbc="T T F"\n{ATOMS}', 0),
        (f"2\npbc=F {CUBE}\n{ATOMS}", 0),
        (f"2\nlattice = fcc\n{ATOMS}", 0),
        (f"2\n\n{ATOMS}VEC1 10 0 0\nVEC2 0 0 10\n", 2),
        (f"2\n\n{ATOMS}VEC1 10 0 0\n", 0),
        ("2\nProperties=id:I:1:species:S:1:v:R:3:pos:R:3\n1 H 0 0 0 7 7 7\n2 H 9 9 9 7 7 8\n", 2),
        ("2\nProperties=pos:R:3\n0 0 0\n1e0 +0 .0\n", 2),
        ("2\n\n1 0 0 0 extra\n8 1 0 0 columns\n", 2),
        ('2\nlattice="fcc"\n6.0 0 0 0,25\n6.0 0 0 1,5\n', 2),
        pytest.param(f"2\n{'a={ ' * 500_000}{CUBE}\n{ATOMS}", 2, id="long comment"),
    ],
)
def test_forms(program, text, pairs):
    assert counts(program, text) == [str(pairs)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("two\n", "line 5: expected a frame's number of atoms, not 'two'"),
        ("H 1 2 3\n", "line 5: expected a frame's number"),
        ("2\n", "line 5: the file ends here"),
        ("500000000\n\nH 0 0 0\n", "line 7: the file ends here"),
        ("2\n\nH 0 0 0\n" + FRAME, "line 8: a number for x is missing"),
        ("1\n\nH 0 0\n", "line 7: a number for z is missing"),
        ("1\n\nH 0 nan 0\n", "line 7: expected a number for y, not 'nan'"),
        ("1\n\nH 0, 1, 5\n", "line 7: expected a number for x"),
        ("1\n\n0.5 1 2 3 4 5\n", "line 7: expected an element before x, y and z, not '0.5'"),
        ('1\nlattice="9 9 9"\nH 0 0 0\n', "line 6: expected a Lattice"),
        ('1\nLattice="1 2 3"\nH 0 0 0\n', "line 6: expected a Lattice"),
        (f"1\n{CUBE[:-1]}\nH 0 0 0\n", "line 6: expected a Lattice"),
        ('1\npbc="T T"\nH 0 0 0\n', "line 6: expected a pbc"),
        ('1\npbc="T T T"\nH 0 0 0\n' + FRAME, "line 6: the lattice needs"),
        ('1\nLattice="1 0 0 0 1 0 1 1 0"\nH 0 0 0\n', "line 6: the lattice needs"),
        ("1\nProperties=species:S:1\nH\n", "line 6: expected a Properties"),
        ("1\nProperties=species:S:1:pos:R:3:q:R:1\nH 0 0 0\n", "line 7: a column"),
    ],
)
def test_damage_names_its_line_and_prints_nothing(program, damage, message):
    assert message in program.error("neighbors", "-", "--cutoff", 1.5, text=FRAME + damage)


def test_other_encodings_are_named(program):
    for text, cause in (FRAME.encode("utf-16"), "UTF-16"), (bz2.compress(FRAME.encode()), "unpack"):
        assert cause in program.error("neighbors", "-", "-r1", text=text)


def test_wrong_command_lines(program):
    assert "no frames" in program.error("neighbors", "-", "-r1")
    for options in ([], ["-r0"], ["-r1x"], ["-rnan"], ["-r1", "-o", "pairs.npy"]):
        program.error("neighbors", "-", *options, text=FRAME, status=2)


def test_real_files(program, real_data):
    with (real_data / "atoms/expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert rows
    for row in rows:
        path = real_data / "atoms" / row["file"]
        found = program.values("neighbors", path, "--cutoff", row["cutoff"], "--count")
        assert found[0] == row["full_list_pairs"], row
