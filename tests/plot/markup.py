"""Names that a page must render as text, not as markup."""

LABELS = ["</script><b>ant</b>", "<img src=bee.png> & $x$", "猫 {{ 1 + 1 }} %{x} <!--"]
COLUMN, METHOD = "<i>flat</i>", '<u>"mine"</u>'
NAME = "<s>kind</s>"


def format_row_id(row):
    return f"<em>{row:03}</em>&amp;"
