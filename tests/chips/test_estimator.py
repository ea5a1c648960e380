"""ChipClassifier, as scikit-learn and its users call it."""

import importlib
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

pd = pytest.importorskip("pandas")
checks = pytest.importorskip("sklearn.utils.estimator_checks")
datasets = pytest.importorskip("sklearn.datasets")
selection = pytest.importorskip("sklearn.model_selection")


@pytest.fixture(scope="module")
def module(build):
    sys.path.insert(0, str(build / "python"))
    return importlib.import_module("gpuguard.chips")


@pytest.fixture
def plants(tmp_path):
    frame = pd.read_csv(tmp_path / "plants.csv")
    return frame, frame.pop("kind")


@pytest.mark.parametrize("options", [{}, {"vote": 2}, {"method": "circuit", "max_iter": 2}])
def test_passes_the_estimator_checks(module, options):
    results = checks.check_estimator(module.ChipClassifier(**options), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    checks.check_dataframe_column_names_consistency("chip", module.ChipClassifier(**options))


def test_works_in_a_grid_search(module):
    X, y = datasets.load_wine(return_X_y=True)
    search = selection.GridSearchCV(module.ChipClassifier(), {"gates": [15, 300]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.9 and search.best_estimator_.n_gates_ <= 300


def test_learns_the_chip_that_the_command_does(module, plants, tmp_path):
    model = module.ChipClassifier(random_state=7, validation_fraction=0.2, max_iter=9).fit(*plants)
    assert model.chip_ == (tmp_path / "plants.chip").read_text()


def test_saves_loads_and_pickles(module, chips, plants, tmp_path):
    X, y = plants
    model = module.ChipClassifier().fit(X.astype({"soil": "category"}), y)
    model.save(tmp_path / "a.chip")
    assert chips("predict a.chip --data plants.csv").split() == list(y)
    loaded = module.ChipClassifier.load(tmp_path / "a.chip")
    assert list(loaded.predict(X[X.columns[::-1]])) == list(y)
    assert list(pickle.loads(pickle.dumps(model)).predict(X)) == list(y)
    assert model.export("c", raw=True) == chips("export a.chip --format c --raw")
    assert "height" in model.export()


def test_warns_of_unseen_categories(module):
    X = pd.DataFrame({"city": ["Zürich", "Bern"] * 5})
    model = module.ChipClassifier().fit(X, [1, 0] * 5)
    with pytest.warns(module.UnseenCategoryWarning, match="column 'city', 1 of 2 rows"):
        assert list(model.predict(pd.DataFrame({"city": ["ZÜRICH", "Paris"]}))) == [1, 0]


def test_threads_fit_at_once(module, plants):
    with ThreadPoolExecutor(3) as pool:
        fitted = pool.map(lambda _: module.ChipClassifier().fit(*plants).chip_, range(6))
    assert len(set(fitted)) == 1


@pytest.mark.parametrize(
    "options", [{"gates": 0}, {"vote": None}, {"method": "x"}, {"validation_fraction": 1}]
)
def test_a_bad_parameter_is_named(module, plants, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        module.ChipClassifier(**options).fit(*plants)
