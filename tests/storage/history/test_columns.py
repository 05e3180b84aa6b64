import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cloudidsd.storage.history.columns import added_up, order_of, sort_key
from tests.seeded import seeded

HALF = st.sampled_from([0, 1, 2**16, 2**32, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)


@seeded(200)
@given(st.lists(st.tuples(HALF, HALF, HALF), max_size=40))
def test_rows_sort_stably_by_all_their_keys(rows):
    columns = np.array(rows, np.uint64).reshape(-1, 3).T
    assert order_of(sort_key(columns)).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@seeded(200)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 29), st.integers(0, 99)), min_size=1, max_size=40)
)
def test_adding_up_sums_counts_spans_times_and_keeps_the_latest_of_the_rest(rows):
    ports, times, amounts = np.array(rows).T
    given = {"port": ports, "first_seen": times, "last_seen": times, "failed": amounts, "peer": times + 1}
    expected = []
    for key in sorted({(port, time // 10) for port, time, _ in rows}):
        _, seen, counts = zip(*(row for row in rows if (row[0], row[1] // 10) == key), strict=True)
        expected.append((key[0], min(seen), max(seen), sum(counts), max(seen) + 1))
    assert list(zip(*added_up(given, ["port"], 10).values(), strict=True)) == expected
