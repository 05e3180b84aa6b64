import numpy as np
import pytest

from cloudidsd.connections.records import RECORD
from cloudidsd.features.snapshots import SUBJECT
from cloudidsd.incidents.observation import as_dicts
from cloudidsd.protocols.exchanges import EXCHANGE


@pytest.mark.parametrize("layout", [RECORD, EXCHANGE, SUBJECT], ids=["record", "exchange", "subject"])
def test_a_row_unpacks_to_what_numpy_reads(layout):
    rows, chance = np.zeros(5, layout), np.random.default_rng(0)
    for name in layout.names:
        rows[name] = chance.integers(-(2**62), 2**62, rows[name].shape) >> chance.integers(63)
    places = np.array([3, 0])
    for row, fields in zip(rows[places], as_dicts(rows, places), strict=True):
        assert {name: np.ravel(value).tolist() for name, value in fields.items()} == {
            name: np.ravel(row[name]).tolist() for name in layout.names
        }
