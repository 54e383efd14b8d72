"""Small PDF and DOCX files, made without a word processor."""

import io
import zipfile

from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def _names(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def pdf(*pages, bookmarks=(), password=None):
    """A page is a list of lines. A bookmark is a title and a page's index."""
    writer = PdfWriter()
    font = _names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for lines in pages:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")] = _names(Font=_names(F=font))
        shown = " ".join(f"({line}) Tj T*" for line in lines)
        stream = StreamObject()
        stream.set_data(f"BT /F 10 Tf 14 TL 40 760 Td {shown} ET".encode())
        page.replace_contents(stream)
    for title, index in bookmarks:
        writer.add_outline_item(title=title, page_number=index)
    if password:
        writer.encrypt(password)
    writer.write(data := io.BytesIO())
    return data.getvalue()


def docx(*paragraphs):
    """A paragraph is a style, such as Heading1 or Normal, and its text."""
    body = "".join(
        f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'
        for style, text in paragraphs
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        document = f'<w:document xmlns:w="{_WORD}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
    return data.getvalue()
