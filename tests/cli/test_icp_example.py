"""examples/icp.c on real scans. Without arguments it checks itself, which ctest runs."""

import numpy as np
import pytest
from point_files import read_points


@pytest.fixture
def register(program):
    program.path = program.path.with_name("example_icp")
    if not program.path.exists():
        pytest.skip("the examples are not built")
    return lambda *arguments: np.loadtxt(program.values(*arguments))


def metres_and_degrees(found, reference):
    gap = np.linalg.inv(reference) @ found
    sine = np.linalg.norm(gap[:3, :3] - gap[:3, :3].T) / np.sqrt(8)
    return np.linalg.norm(gap[:3, 3]), np.degrees(np.arctan2(sine, (np.trace(gap) - 2) / 2))


def test_lidar_pair(register, real_data):
    clouds = real_data / "clouds"
    found = register(clouds / "lidar_target.ply", clouds / "lidar_source.ply")
    metres, degrees = metres_and_degrees(found, np.loadtxt(clouds / "lidar_T_target_source.txt"))
    assert metres < 0.05
    assert degrees < 0.5


@pytest.mark.parametrize("color_weight", [[], [0.01]])
def test_known_motion_of_a_real_frame(register, real_data, tmp_path, color_weight):
    frame = real_data / "clouds/kinect_frame0_16384_rgb.ply"
    cosine, sine = np.cos(0.1), np.sin(0.1)
    known = np.array([[cosine, 0, sine, 0.05], [0, 1, 0, -0.03], [-sine, 0, cosine, 0.04]])
    points = read_points(frame, bool(color_weight)).astype(float)
    points[:, :3] = (points[:, :3] - known[:, 3]) @ known[:, :3]
    np.save(tmp_path / "moved.npy", points)
    found = register(frame, "moved.npy", *color_weight)
    assert max(metres_and_degrees(found, np.r_[known, [[0, 0, 0, 1]]])) < 1e-4
