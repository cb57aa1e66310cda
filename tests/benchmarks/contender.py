"""Time one contender in this process, and print its results as the last line."""

import json
import sys
import warnings
from functools import partial

from tests.benchmarks.case import load_cases
from tests.benchmarks.external import External
from tests.benchmarks.timing import time_contender


def measure_contender(topic, case_name, contender):
    case = load_cases(topic)[case_name][1]
    run, data = case.contenders[contender], case.data()
    measure_time = run.measure_time if isinstance(run, External) else partial(time_contender, run)
    seconds, peak_mb, result = measure_time(data, case.warm_up and case.warm_up(*data))
    quality = case.quality(*data, result) if case.quality else {}
    return {
        "seconds": seconds,
        "peak_mb": peak_mb,
        "quality": {name: float(value) for name, value in quality.items()},
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("\n" + json.dumps(measure_contender(*sys.argv[1:])))
