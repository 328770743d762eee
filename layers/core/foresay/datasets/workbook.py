"""Reads the visible sheets of an .xlsx, .xls or .ods workbook as rows of text."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import partial, reduce
from xml.etree import ElementTree

from foresay.datasets.files import DAMAGED, XLS, ZIP, check_rows, checked_members
from foresay.datasets.sheets import MAX_COLUMNS, Sheet
from foresay.domain.errors import InputError

MAX_XML_BYTES = 30_000_000
MAX_CELLS = 2_000_000

# These match an .xlsx cell that is not empty. Some programs write a namespace prefix, as in <x:c>.
_ADDRESS = re.compile(rb'<(?:\w+:)?c(?=[^<>]*?\sr="([A-Z]{1,3})(\d{1,9})")[^<>]*(?<!/)>')
_CELL = re.compile(
    rb"<(?P<ns>(?:\w+:)?)c(?P<attributes>\s[^<>]*)(?<!/)>\s*+(?P<formula><(?P=ns)f\b[^<]*+(?:</(?P=ns)f>)?)?"
    rb"\s*+(?:<(?P=ns)v>(?P<value>[^<]*)</(?P=ns)v>|<(?P=ns)v ?/>)?\s*+</(?P=ns)c>"
)
_ODS_CELL = re.compile(
    rb"<table:table-cell(?P<attributes>\s[^<>]*?)(?P<end>/?>)(?P<text><text:p>[^<]{0,20})?"
)


def read_sheets(data: bytes) -> list[Sheet]:
    """Read every visible sheet. A damaged, encrypted or oversized workbook raises `InputError`."""
    from python_calamine import SheetVisibleEnum, load_workbook

    grids: dict[str, list[list[str]]] = {}
    rows = cells = 0
    try:
        book = load_workbook(io.BytesIO(_prepared(data) if data.startswith(ZIP) else data))
        for name in (each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(name)
            last_row, last_column = sheet.end or (-1, -1)
            rows, cells = rows + last_row + 1, cells + (last_row + 1) * (last_column + 1)
            _check_size(rows, cells)
            grids[name] = [list(map(_text, row[:MAX_COLUMNS])) for row in sheet.to_python(False)]
        for name, row, column in _xls_errors(data) if data.startswith(XLS) else ():
            grid = grids.get(name, [])
            grid += [[] for _ in range(row + 1 - len(grid))]
            grid[row] += [""] * (column + 1 - len(grid[row]))
            grid[row][column] = "#N/A"
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException:  # noqa: BLE001 - a panic in calamine's Rust code is not an Exception
        raise InputError(f"is not a readable .xlsx, .xls or .ods workbook: it {DAMAGED}") from None
    return [_sheet(f"sheet {name!r}, " if len(grids) > 1 else "", grid) for name, grid in grids.items()]


def _xls_errors(data: bytes) -> Iterator[tuple[str, int, int]]:
    """Yield the sheet, row and column of each error cell in an .xls, which calamine gives as a blank."""
    import xlrd

    for sheet in xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), ragged_rows=True).sheets():
        for row in range(sheet.nrows):
            kinds = sheet.row_types(row)[:MAX_COLUMNS]
            yield from ((sheet.name, row, at) for at, kind in enumerate(kinds) if kind == xlrd.XL_CELL_ERROR)


def _sheet(prefix: str, grid: list[list[str]]) -> Sheet:
    return Sheet(prefix, lambda _: grid)


def _text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _check_size(rows: int, cells: int) -> None:
    check_rows(rows)
    if cells > MAX_CELLS:
        raise InputError(f"has more than the limit of {MAX_CELLS:,} cells")


def _prepared(data: bytes) -> bytes:
    """Check a zipped workbook's limits, and copy it with the cells that calamine misreads turned to text."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = checked_members(archive, "the workbook, unpacked", MAX_XML_BYTES)
        parts = {member.filename: archive.open(member).read(member.file_size) for member in members}
    if any(b"<!ENTITY" in xml for name, xml in parts.items() if name.endswith(".xml")):
        raise InputError("declares XML entities, which no spreadsheet does; save it again")
    styles = ElementTree.fromstring(parts.get("xl/styles.xml", b"<none/>"))
    codes = {
        each.get("numFmtId"): each.get("formatCode", "")[:255] for each in styles.iterfind("{*}numFmts/*")
    }
    codes = {"9": "0%", "10": "0.00%", **codes}
    formats = [codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*")]
    spell_out = partial(_spell_out, {b"%d" % style: code for style, code in enumerate(formats)})
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as archive:
        for name, xml in parts.items():
            _check_extent(xml)
            if name.endswith(".xml"):
                xml = (
                    _ODS_CELL.sub(_spell_out_ods, xml) if name == "content.xml" else _CELL.sub(spell_out, xml)
                )
            archive.writestr(name, xml)
    return copy.getvalue()


def _check_extent(xml: bytes) -> None:
    """Refuse an .xlsx sheet with a far-off cell, since calamine allocates the whole rectangle up to it."""
    height = width = 0
    for cell in _ADDRESS.finditer(xml):
        column = reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, cell[1], 0)
        height, width = max(height, int(cell[2])), max(width, column)
    _check_size(height, height * width)


def _spell_out(formats: dict[bytes, str], cell: re.Match[bytes]) -> bytes:
    """Rewrite an error, an uncalculated formula or a percentage as a text cell.

    Calamine gives the first two as blanks, which would pass for an open question, and 57% as a bare 0.57.
    """
    attributes = dict(re.findall(rb'\s(\w+)="([^"]*)"', cell["attributes"]))
    kind, value, code = attributes.get(b"t", b"n"), cell["value"], formats.get(attributes.get(b"s", b"0"), "")
    if kind == b"e" or (cell["formula"] and not value and kind != b"str"):
        text = value or b"#N/A"
    elif kind == b"n" and value and "%" in code:
        # A quoted or escaped sign is only decoration, and does not scale.
        scale = 0 if re.search(r'\\%|"[^"]*%', code) else 2
        text = f"{Decimal(_text(float(value))).scaleb(scale):f}%".encode()
    else:
        return cell[0]
    address = b' r="%s"' % attributes[b"r"] if b"r" in attributes else b""
    return b'<c%s t="str"><v>%s</v></c>' % (address, text)


def _spell_out_ods(cell: re.Match[bytes]) -> bytes:
    """Do for a cell of an .ods what `_spell_out` does for one of an .xlsx."""
    attributes = dict(re.findall(rb'\s([\w:-]{1,40})="([^"]*)"', cell["attributes"]))
    kind, shown = attributes.get(b"office:value-type"), (cell["text"] or b"").removeprefix(b"<text:p>")
    is_error = b"error" in (kind, attributes.get(b"calcext:value-type"))
    if is_error or (
        b"table:formula" in attributes and (shown.startswith((b"#", b"Err:")) or not (kind or cell["text"]))
    ):
        text = b"#N/A"
    elif kind == b"percentage":
        text = f"{Decimal(_text(float(attributes[b'office:value']))).scaleb(2):f}%".encode()
    else:
        return cell[0]
    repeated = attributes.get(b"table:number-columns-repeated", b"1")
    written = b'table:number-columns-repeated="%s" office:value-type="string" office:string-value="%s"'
    return b"<table:table-cell " + written % (repeated, text) + cell["end"] + (cell["text"] or b"")
