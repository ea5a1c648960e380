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


def test_reads_words_as_the_command_does(module, chips, tmp_path):
    X = pd.DataFrame({"area": ["NA", "EU", " AS ", "?"] * 10, "n": 1})
    y = ["none", "eu", "as", "none"] * 10
    with pytest.warns(UserWarning, match="column 'area', .* is read as a missing value"):
        model = module.ChipClassifier().fit(X, y)
    model.save(tmp_path / "a.chip")
    new = pd.DataFrame({"area": ["NA", None, "null", "EU ", "AS"], "n": 1})
    new.to_csv(tmp_path / "new.csv", index=False)
    right = ["none", "none", "none", "eu", "as"]
    with pytest.warns(UserWarning, match="3 of 5 rows have no value"):
        assert list(model.predict(new)) == right
    assert chips("predict a.chip --data new.csv").split() == right


@pytest.mark.parametrize(
    "classes", [[-1, 2, 10], [False, True], [0.0, 1.0], ["a", "b"], ["01", "1"], [2**60, 2**60 + 1]]
)
def test_load_gives_the_classes_back(module, tmp_path, classes):
    X, y = [[n] for n in range(len(classes))] * 10, classes * 10
    module.ChipClassifier().fit(X, y).save(tmp_path / "a.chip")
    loaded = module.ChipClassifier.load(tmp_path / "a.chip")
    assert repr(loaded.predict(X).tolist()) == repr(y)
    assert loaded.score(X, y) == loaded.score(X, list(map(str, y))) == 1


@pytest.mark.parametrize("kind", ["datetime64[ns]", "datetime64[ns, UTC]", "timedelta64[ns]"])
@pytest.mark.parametrize("beside", [[1, 2], ["a", "b"]])
def test_a_column_of_times_is_named(module, tmp_path, kind, beside):
    X, y = pd.DataFrame({"u": beside * 5, "when": pd.Series(range(10)).astype(kind)}), [0, 1] * 5
    with pytest.raises(ValueError, match="column 'when' is"):
        module.ChipClassifier().fit(X, y)
    module.ChipClassifier().fit(X[["u"]], y).save(tmp_path / "a.chip")
    assert module.ChipClassifier.load(tmp_path / "a.chip").score(X, y) == 1


def test_save_keeps_a_saved_search(module, tmp_path):
    state = tmp_path / "plants-v2.state"
    before = state.read_bytes()
    with pytest.raises(ValueError, match="holds a saved search"):
        module.ChipClassifier.load(tmp_path / "plants.chip").save(state)
    assert state.read_bytes() == before
