"""Write the table and the figure of docs/leaderboard.md: python leaderboard.py RESULTS"""

import re
import sys
from pathlib import Path

from PIL import Image

import drkit

DOCS = Path(__file__).parents[1]
COLUMNS = {"cv_score": "held-out", "local": "local", "global": "global", "label": "label"}


def format_table(result):
    ranks = result.summarize_ranks().query("datasets > 0")
    milliseconds = 1000 * result.table.groupby("method")["cpu_seconds"].median()
    lines = [f"| method | {' | '.join(COLUMNS.values())} | CPU ms | data sets |", "|---" * 7 + "|"]
    for method, row in ranks.iterrows():
        cells = [f"{row[name]:.1f}".replace("nan", "") for name in COLUMNS]
        cells += [f"{milliseconds[method]:.0f}", f"{row['datasets']:.0f}"]
        lines.append(f"| `{method}` | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    benchmark = drkit.load_benchmark(sys.argv[1])
    page, image = DOCS / "leaderboard.md", DOCS / "images" / "leaderboard.png"
    text = re.sub(
        r"(?m)^\| method \| held-out.*\n(\|.*\n)*", format_table(benchmark), page.read_text("utf-8")
    )
    page.write_text(text, "utf-8")
    drkit.plot.draw_pareto_front(benchmark, "cv_score").savefig(image, dpi=120, bbox_inches="tight")
    Image.open(image).convert("RGB").quantize(64).save(image, optimize=True)
