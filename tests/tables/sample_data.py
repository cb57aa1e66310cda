"""Tables that several test modules share."""

import numpy as np
import pandas as pd

X = np.random.default_rng(0).normal(size=(6, 3)).round(12)
X[1, 2], X[3, 0] = np.nan, 0


LABELS = ["ab", "c", "ab", "c", "ab", "c"]


FRAME = pd.DataFrame(X, columns=["p", "q", "r"], index=[f"00{i}" for i in range(6)])
FRAME = FRAME.assign(kind=pd.Categorical(LABELS), day=pd.Timestamp("2020-01-02"))


STUDY_CSV = "no,Patient ID,day,zip,NO,a,A,site,remark,unused\n" + "".join(
    f"{i + 1},{900 + 7 * i},2020-01-0{i % 2 + 1},0213{i % 3},{i * i % 5},{i}.5,{-i},"
    f"s{i % 2},r{i},\n"
    for i in range(6)
)
