import numpy as np

from cloudidsd.features.catalog import Feature
from cloudidsd.model.own import OwnModel
from lab.behaviours.recipe import EITHER, MORE, Example, Recipe, make, score

FEATURES = (Feature("noise", "its noise is {}"), Feature("misses", "it missed {} times"))


def examples(held_out):
    random = np.random.default_rng(int(held_out))
    for _ in range(40):
        yield Example("visitor", "normal", random.uniform((0, 0), (1, 3), (3, 2)))
        yield Example("prober", "probe", random.uniform((0, 20), (1, 50), (3, 2)))
    yield Example("too brief", "probe", np.zeros((0, 2)))


def test_a_recipe_makes_a_bundle_that_judges_and_explains_its_detections_table():
    recipe = Recipe(FEATURES, {"probe": {"noise": EITHER, "misses": MORE}}, examples)
    model = OwnModel(make("toy", recipe), FEATURES)
    right = {scenario: sum(each) for (_, scenario), each in score(model, examples(True)).items()}
    assert right == {"visitor": 40, "prober": 40, "too brief": 0}
    assert model.drivers(np.array([0.5, 30]), model.classes.index("probe")) == {"misses": 30}
