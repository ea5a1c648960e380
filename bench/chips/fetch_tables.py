"""Writes the benchmark's public tables as CSV files, each with its classes in a column `class`.

usage: fetch_tables.py FOLDER

Needs scikit-learn, and Debian's r-cran-mlbench, r-cran-kernlab, r-cran-modeldata and
r-cran-palmerpenguins, whose help pages credit the people who collected and labelled each table.
"""

import csv
import subprocess
import sys
from pathlib import Path

from sklearn import datasets

# Name: where it comes from, and its label column. The learner's constants were chosen on these.
TUNING = {
    "breast_cancer": ("sklearn", ""),
    "digits": ("sklearn", ""),
    "wine": ("sklearn", ""),
    "HouseVotes84": ("mlbench", "Class"),
    "PimaIndiansDiabetes": ("mlbench", "diabetes"),
    "Satellite": ("mlbench", "classes"),
    "Sonar": ("mlbench", "Class"),
    "Vehicle": ("mlbench", "Class"),
    "Vowel": ("mlbench", "Class"),
    "musk": ("kernlab", "Class"),
}
# Set aside before any tuning.
HELD_OUT = {
    "iris": ("sklearn", ""),
    "DNA": ("mlbench", "Class"),
    "Glass": ("mlbench", "Type"),
    "Ionosphere": ("mlbench", "Class"),
    "LetterRecognition": ("mlbench", "lettr"),
    "Soybean": ("mlbench", "Class"),
    "spam": ("kernlab", "type"),
    "attrition": ("modeldata", "Attrition"),
    "credit_data": ("modeldata", "Status"),
    "hpc_data": ("modeldata", "class"),
    "mlc_churn": ("modeldata", "churn"),
    "penguins": ("palmerpenguins", "species"),
}

FROM_R = """a <- commandArgs(TRUE); data(list = a[1], package = a[2]); t <- get(a[1])
names(t)[names(t) == a[3]] <- "class"; write.csv(t, a[4], row.names = FALSE)"""


def write_bundled(name: str, path: Path) -> None:
    table = getattr(datasets, f"load_{name}")()
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*table.feature_names, "class"])
        writer.writerows([*row, label] for row, label in zip(table.data, table.target, strict=True))


def main() -> None:
    for group, tables in {"tuning": TUNING, "held-out": HELD_OUT}.items():
        folder = Path(sys.argv[1]) / group
        folder.mkdir(parents=True, exist_ok=True)
        for name, (package, label) in tables.items():
            path = folder / f"{name}.csv"
            if package == "sklearn":
                write_bundled(name, path)
            else:
                subprocess.run(["Rscript", "-e", FROM_R, name, package, label, path], check=True)


if __name__ == "__main__":
    main()
