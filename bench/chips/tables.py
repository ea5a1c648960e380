"""Five-fold cross-validation of chips beside gradient boosting and a decision tree.

usage: tables.py CSV... [--backend NAME] [--learners chips,boosting,tree] [--folds N] [--json FILE]

fetch_tables.py writes the files. Every learner has its default settings and the same folds. The
time is the wall clock's for one `fit` from a data frame, the median over the folds, after one fit
that opens the GPU and starts the threads. The learner `vote` is a vote of five chips. Cells are
the functions of up to three inputs in the BLIF export, which include the adders of the points.
"""

import argparse
import hashlib
import json
import statistics
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from gpuguard.chips import ChipClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier


def read(path: Path) -> tuple[Any, Any]:
    frame = pd.read_csv(path)
    labels = frame.pop("class")
    words = frame.select_dtypes(exclude=["number", "bool"]).columns
    return frame.astype(dict.fromkeys(words, "category")), labels


def make(learner: str, backend: str) -> Any:
    if learner in ("chips", "vote"):
        return ChipClassifier(backend=backend, vote=5 if learner == "vote" else 1)
    kinds = {"boosting": HistGradientBoostingClassifier, "tree": DecisionTreeClassifier}
    return kinds[learner](random_state=0)


def measure(learner: str, path: Path, options: argparse.Namespace) -> dict[str, Any]:
    X, y = read(path)
    if learner == "tree":
        X = pd.get_dummies(X)
    right, rows, seconds, gates, cells, digest = 0, 0, [], [], [], hashlib.sha256()
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    for train, test in list(folds)[: options.folds]:
        model, data = make(learner, options.backend), (X.iloc[train], y.iloc[train])
        start = time.perf_counter()
        model.fit(*data)
        seconds.append(time.perf_counter() - start)
        right += int((model.predict(X.iloc[test]) == y.iloc[test]).sum())
        rows += len(test)
        gates.append(getattr(model, "n_gates_", 0))
        cells.append(model.export("blif").count("\n.names") if gates[-1] else 0)
        digest.update(getattr(model, "chip_", "").encode())
    return {
        "accuracy": 100 * right / rows,
        "seconds": statistics.median(seconds),
        "gates": round(statistics.mean(gates)),
        "cells": round(statistics.mean(cells)),
        "chips_hash": digest.hexdigest()[:12],
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--learners", default="chips,boosting,tree")
    parser.add_argument("--folds", type=int, default=5, help="how many of the five to run")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    results: dict[str, dict[str, Any]] = {name: {} for name in options.learners.split(",")}
    for learner in results:
        make(learner, options.backend).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    for path in options.tables:
        print(f"{path.stem:20}", end="")
        for learner, tables in results.items():
            got = tables[path.stem] = measure(learner, path, options)
            size = f" {got['gates']:5} gates {got['cells']:6} cells" if got["gates"] else ""
            print(f" | {learner} {got['accuracy']:5.1f}% {got['seconds']:6.3f} s{size}", end="")
        print(flush=True)
        if options.json:
            options.json.write_text(json.dumps(results))
    for learner, tables in results.items():
        print(f"{learner}: {statistics.mean(got['accuracy'] for got in tables.values()):.2f}%")


if __name__ == "__main__":
    main()
