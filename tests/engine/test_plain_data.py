import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt.engine.plain_data import Packer, Unpacker


@settings(derandomize=True, deadline=None)
@given(st.slices(6), st.slices(4), st.sampled_from("CF"))
def test_a_stored_view_still_shares_memory_with_its_array(rows, columns, order):
    whole, packer = np.arange(24.0).reshape(6, 4).copy(order), Packer({})
    packed = packer.pack([whole[rows, columns], whole])
    arrays = {name: array.copy("K") for name, array in packer.arrays.items()}
    view, again = Unpacker(json.loads(json.dumps(packer.objects)), arrays, {}).unpack(packed)
    again += 100
    assert np.array_equal(view, whole[rows, columns] + 100)
