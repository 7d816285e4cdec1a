"""An index of points, for finding nearest neighbours."""

import functools
from typing import Any, NamedTuple, NoReturn, SupportsFloat, SupportsIndex

from lanewise import _native


class BallCover(NamedTuple):
    """The lists of a Random Ball Cover."""

    representatives: Any
    """The point that stands for each list."""
    offsets: Any
    """Where each list starts in `permutation`, and then where the last ends."""
    permutation: Any
    """The points' numbers, list by list and rising in each, and then the holes."""


class KnnIndex:
    """A copy of some points, arranged so that their nearest neighbours are found quickly.

    The last axis of `points` holds the coordinates, and one axis alone is points on a line. The
    index lives on their device, in float32 for float32 and 8-bit integers and otherwise in float64.
    Queries are converted to that type. A point with a NaN keeps its number and is never found.

    `metric` is 'euclidean', 'sqeuclidean' or 'manhattan', and `weights` multiply each dimension's
    term. `method` is 'auto', 'brute', 'tree' or 'ball_cover', which are exact and give the same
    bits, or 'one_shot', which searches only the `probes` nearest lists of a ball cover. A cover's
    `representatives` are a count, to be drawn with `seed`, or the numbers of some points.

    Neighbours come in order of distance and then of index. Any number of threads may search.
    """

    def __init__(
        self,
        points: Any,
        metric: str = "euclidean",
        weights: Any = None,
        method: str = "auto",
        *,
        representatives: Any = None,
        seed: SupportsIndex = 0,
        device: object = None,
    ) -> None:
        self._index, self._like = _native._knn_create(
            points, metric, weights, method, representatives, seed, device
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a KnnIndex cannot be copied or pickled; build another")

    def __len__(self) -> int:
        return _native._knn_describe(self._index)[0]

    @property
    def dimensions(self) -> int:
        """How many coordinates a point has."""
        return _native._knn_describe(self._index)[1]

    @property
    def method(self) -> str:
        """The method in use, which is never 'auto'."""
        return _native._knn_describe(self._index)[2]

    @property
    def nbytes(self) -> int:
        """The memory that the index holds on its device."""
        return _native._knn_describe(self._index)[3]

    @functools.cached_property
    def cover(self) -> BallCover | None:
        """A copy of the lists of 'ball_cover' or 'one_shot', and otherwise None."""
        if self.method not in ("ball_cover", "one_shot"):
            return None
        return BallCover(*_native._knn_cover(self._index, self._like))

    def query(
        self,
        queries: Any,
        k: SupportsIndex = 1,
        *,
        max_distance: SupportsFloat | None = None,
        probes: SupportsIndex = 1,
    ) -> tuple[Any, Any]:
        """Return (distances, indices), each with a row of k for each query.

        A row with fewer neighbours, or fewer within `max_distance`, ends in inf and -1.
        """
        return _native._knn_nearest(self._index, k, queries, max_distance, probes)

    def graph(
        self,
        k: SupportsIndex = 1,
        *,
        max_distance: SupportsFloat | None = None,
        probes: SupportsIndex = 1,
    ) -> tuple[Any, Any]:
        """Query the index's own points, none of which is its own neighbour."""
        return _native._knn_nearest(self._index, k, None, max_distance, probes, self._like)

    def query_radius(
        self, queries: Any, radius: SupportsFloat, *, probes: SupportsIndex = 1
    ) -> tuple[Any, Any, Any]:
        """Return (distances, indices, offsets) of all points at `radius` or nearer.

        Query q's are the entries from offsets[q] up to offsets[q + 1].
        """
        return _native._knn_within(self._index, radius, queries, probes)

    def radius_graph(
        self, radius: SupportsFloat, *, probes: SupportsIndex = 1
    ) -> tuple[Any, Any, Any]:
        """Call query_radius on the index's own points, none of which is its own neighbour."""
        return _native._knn_within(self._index, radius, None, probes, self._like)

    def gather(self, indices: Any) -> Any:
        """Return the coordinates of those points along a new last axis, and NaN for -1."""
        return _native._knn_gather(self._index, indices)
