"""Time drkit beside its peers, each in a process of its own, and print a Markdown table."""

import argparse
import json
import subprocess
import sys

from tests.benchmarks.case import load_cases


def run_contender(topic, case, contender):
    command = [sys.executable, "-m", "tests.benchmarks.contender", topic, case.name, contender]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        reason = (process.stderr.strip().splitlines() or [f"exit code {process.returncode}"])[-1]
        print(f"{case.name}: {contender} did not run: {reason}", file=sys.stderr)
        return None
    return json.loads(process.stdout.splitlines()[-1])


def format_row(case, results):
    drkit_result = results.pop("drkit")

    def format_quality(result):
        return ", ".join(f"{name} {value:.4g}" for name, value in result["quality"].items())

    target = f"{case.target:.2g}x" if case.target else ""
    peers, ratio, memory, quality_text = (
        "",
        "",
        f"{drkit_result['peak_mb']:.0f}",
        format_quality(drkit_result),
    )
    if results:
        ranked = sorted(results.items(), key=lambda item: item[1]["seconds"])
        fastest = ranked[0][1]
        peers = "; ".join(f"{name} {result['seconds']:.3g}" for name, result in ranked)
        ratio = f"{fastest['seconds'] / drkit_result['seconds']:.3g}x"
        memory += f" ({fastest['peak_mb']:.0f})"
        quality_text += f" ({format_quality(fastest)})" if fastest["quality"] else ""
    cells = [
        case.name,
        f"{drkit_result['seconds']:.3g}",
        peers,
        ratio,
        target,
        memory,
        quality_text,
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("prefixes", nargs="*", help="run the cases whose names start with these")
    parser.add_argument("--long", action="store_true", help="include the long cases")
    parser.add_argument("--no-peers", action="store_true", help="time drkit alone")
    parser.add_argument("--list", action="store_true", help="list the cases and stop")
    options = parser.parse_args()
    selected = [
        (topic, case)
        for name, (topic, case) in load_cases().items()
        if name.startswith(tuple(options.prefixes or [""]))
        and (options.long or not case.long or name in options.prefixes)
    ]
    if options.list:
        print("\n".join(case.name for _, case in selected))
        return
    print("| case | drkit, s | peers, s | ratio | target | peak MB (peer) | quality (peer) |")
    print("|---|---|---|---|---|---|---|")
    for topic, case in selected:
        names = ["drkit"] if options.no_peers else case.contenders
        results = {name: result for name in names if (result := run_contender(topic, case, name))}
        if "drkit" in results:
            print(format_row(case, results), flush=True)


if __name__ == "__main__":
    main()
