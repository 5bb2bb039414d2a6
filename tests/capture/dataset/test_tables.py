import pyarrow as pa
import pytest

from capture.dataset.tables import ROWS_PER_ATTACK_SECOND, thinned


@pytest.mark.parametrize("flood", [1, 4, 5, 7, 300])
def test_a_flood_is_thinned_and_its_weights_stand_for_every_row(flood):
    attacks = [None] * 50 + ["flood"] * flood + ["quiet"] + ["flood"] * flood
    seconds = [0] * (51 + flood) + [1] * flood
    rows = thinned(pa.record_batch({"attack_id": attacks, "slice_start": seconds})).to_pandas()
    groups = rows.fillna("").groupby(["attack_id", "slice_start"])["weight"]
    kept = min(flood, ROWS_PER_ATTACK_SECOND)
    assert groups.size().tolist() == [50, kept, kept, 1]
    assert groups.sum().tolist() == pytest.approx([50, flood, flood, 1])
