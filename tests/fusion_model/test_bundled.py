from capture.features import names
from capture.labels import LABELS
from fusion_model.inputs.schema import NUMERIC_GROUPS
from fusion_model.models.model import BUNDLED, load_model


def test_the_bundled_model_is_small_two_tiered_and_fits_the_flow_engine():
    model = load_model()
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 3_000_000
    assert (model.card.settings.arch, model.screen.card.settings.int8) == ("mcdfn", True)
    assert set(model.card.training_rows) == {"nsl-kdd", "testbed"}
    assert model.card.classes == list(LABELS)
    computed = {*names("kdd")}.union(*NUMERIC_GROUPS.values())
    assert set(model.card.preprocessing.features) <= computed
