"""Save a small model of each named case, with its results: python add.py CASE...

A case is a key of CASES, or the name of a method. These files represent models that users have
saved, so none is ever rewritten.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import drkit
from drkit.core.model.archive import FORMAT_VERSION

rng = np.random.default_rng(0)
X = drkit.datasets.swiss_roll(40).X + 20
X[3, 1] = np.nan
y = np.array(["a", "b"])[np.arange(40) % 2]
counts = rng.poisson(3, (40, 3)) + 1.0
mixed = pd.DataFrame({0: X[:, 0], 1: X[:, 2], 2: pd.Categorical(counts[:, 0])})
CASES = {
    "ca": (counts, "ca", {}),
    "mca": (counts, "mca", {}),
    "famd": (mixed, "famd", {}),
    "one_hot": (mixed, "lda", {"categorical": "one_hot", "standardize": True}),
    "gower": (mixed, "isomap", {"metric": "gower"}),
    "tfidf": (counts, "pca", {"normalization": "tfidf"}),
    "log1p_total": (counts, "umap", {"normalization": "log1p_total"}),
    "mahalanobis": (counts, "mds", {"metric": "mahalanobis"}),
}

for name in sys.argv[1:]:
    path = Path(__file__).with_name(f"{name}-format{FORMAT_VERSION}.drkit")
    if path.exists():
        raise SystemExit(f"{path} exists.")
    data, method, options = CASES.get(name, (X, name, {"standardize": True, "missing": "median"}))
    new = np.nan_to_num(np.asarray(data[:5], float), nan=25)
    new[:, :2] = new[::-1, :2]
    info = drkit.reduce(data, method, y=y, **options)[1]
    info.save(path)
    scores = info.transform(new)
    np.savez(
        path.with_suffix(".npz"),
        new=new,
        diagnostics=list(info.diagnostics),
        scores=scores,
        rows=np.asarray(info.inverse_transform(scores), float),
        y=info.predict(new).astype(str),
    )
