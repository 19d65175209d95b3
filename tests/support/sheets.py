"""Small files of ratings, and what was read from them."""

import csv
import json
import shlex
from pathlib import Path

from calibrate.data.loading import label_sheet
from tests.support.commands import command


def saved(name, content, encoding="utf-8"):
    """Write text as it stands, or rows or records in the format that `name` says."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_bytes(content.encode(encoding))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in content))
    elif path.suffix == ".json":
        path.write_text(json.dumps(content, indent=1))
    elif path.suffix == ".xlsx":
        workbook({"Sheet": content}).save(path)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file).writerows(content)
    return path


def workbook(sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def ratings(sheet, *parts):
    columns = [getattr(sheet, part) for part in parts or ("case", "rater", "label")]
    return [tuple(column[row] for column in columns) for row in range(len(sheet.row))]


def labels_in(source, *parts, encoding=None, **columns):
    return ratings(label_sheet(source, columns, encoding), *parts)


def followed(*arguments):
    """The judges that `agree` gives, at once or by the first command that its message prints."""
    outcome = command("agree", *arguments, "--json")
    if outcome.code == 2:
        printed = next(line for line in outcome.err.splitlines() if line.startswith("  calibrate "))
        outcome = command(*shlex.split(printed)[1:])
    assert outcome.code == 0, outcome.err
    return outcome.json["judges"]
